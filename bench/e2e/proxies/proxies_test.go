package proxies

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/server/servertest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/raft/porttest"
)

// A program is a proxy with its file from docs/deploy.
type program struct {
	name, file string
	// frame stands for the rest of the configuration. It logs as much as Debian's does, to standard error.
	frame     string
	arguments []string
}

var programs = []program{
	{
		name: "nginx",
		file: "nginx.conf",
		frame: `daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
			http { access_log /dev/stderr;
			client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
			%s }`,
		arguments: []string{"-p", ".", "-e", "stderr", "-c"},
	},
	{
		name:      "haproxy",
		file:      "haproxy.cfg",
		frame:     "global\n\tmaxconn 500\n\tlog stderr local0\ndefaults\n\tlog global\n\tmode http\n\toption httplog\n%s",
		arguments: []string{"-db", "-f"},
	},
}

// A proxy is a running program. It serves plain HTTP at url and TLS at secureURL.
type proxy struct {
	url, secureURL string
	// client trusts the proxy's certificate.
	client  *http.Client
	dir     string
	process *harness.Process
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eachProgram(t *testing.T, test func(*testing.T, program)) {
	if testing.Short() {
		t.Skip("this test runs nginx and HAProxy")
	}
	for _, p := range programs {
		t.Run(p.name, func(t *testing.T) {
			if _, err := exec.LookPath(p.name); err != nil && os.Getenv("CI") == "" {
				t.Skip(err)
			}
			test(t, p)
		})
	}
}

// writeCertificate stores the certificate and key of package httptest in one file, and returns a client that trusts them.
func writeCertificate(t *testing.T, path string) *http.Client {
	source := httptest.NewTLSServer(nil)
	t.Cleanup(source.Close)
	key, err := x509.MarshalPKCS8PrivateKey(source.TLS.Certificates[0].PrivateKey)
	check(t, err)
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: source.Certificate().Raw})
	text = append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	check(t, os.WriteFile(path, text, 0o600))
	return source.Client()
}

// start runs the program before three nodes, with the file's lines for TLS turned on.
func (p program) start(t *testing.T, nodeURLs []string) *proxy {
	free, err := porttest.FreeAddresses(2)
	check(t, err)
	running := &proxy{url: "http://" + free[0], secureURL: "https://" + free[1], dir: t.TempDir()}
	certificate := filepath.Join(running.dir, "busq.pem")
	running.client = writeCertificate(t, certificate)

	shipped, err := os.ReadFile("../../../docs/deploy/" + p.file)
	check(t, err)
	replacements := []string{
		"# listen 8443", "listen " + free[1], "# bind :8443", "bind " + free[1], "# ssl_", "ssl_",
		"/etc/ssl/private/busq.pem", certificate,
		":8080", free[0], "8080", free[0], "/var/log/nginx", running.dir,
	}
	for i, name := range []string{"a:7420", "b:7420", "c:7420"} {
		replacements = append(replacements, name, strings.TrimPrefix(nodeURLs[i], "http://"))
	}
	path := filepath.Join(running.dir, p.file)
	check(t, os.WriteFile(path, fmt.Appendf(nil, p.frame, strings.NewReplacer(replacements...).Replace(string(shipped))), 0o600))

	command := exec.Command(p.name, append(p.arguments, path)...)
	command.Dir = running.dir
	running.process, err = harness.Launch(command, filepath.Join(running.dir, "stderr.log"))
	check(t, err)
	t.Cleanup(running.process.Kill)
	running.await(t, func() error {
		_, _, err := running.get(t, running.url+"/healthz")
		return err
	})
	return running
}

func (p *proxy) await(t *testing.T, done func() error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	check(t, p.process.Await(ctx, done))
}

// get returns an answer's status and body. It hangs up on a stream without reading it.
func (p *proxy) get(t *testing.T, url string) (status int, body string, err error) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	check(t, err)
	request.Header.Set("Accept", "text/event-stream")
	response, err := p.client.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		return response.StatusCode, "", nil
	}
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

// logs returns all that the proxy has logged, in any file.
func (p *proxy) logs(t *testing.T) string {
	paths, err := filepath.Glob(filepath.Join(p.dir, "*.log"))
	check(t, err)
	var all strings.Builder
	for _, path := range paths {
		text, err := os.ReadFile(path)
		check(t, err)
		all.Write(text)
	}
	return all.String()
}

func TestNoLogHoldsAStreamsToken(t *testing.T) {
	eachProgram(t, func(t *testing.T, p program) {
		cluster := servertest.Start(t, 3)
		admin, err := client.New(client.Config{URLs: cluster.URLs(), Token: cluster.AdminToken})
		check(t, err)
		defer admin.Close()
		viewer, err := admin.IssueToken(t.Context(), wire.Issue{Name: "screen", Role: wire.RoleViewer})
		check(t, err)
		proxy := p.start(t, cluster.URLs())

		// The streams meet all nodes up, then one down, and in the end all down.
		for down := range len(cluster.Nodes) + 1 {
			if down > 0 {
				cluster.Nodes[down-1].Kill()
			}
			for range 10 {
				status, body, err := proxy.get(t, fmt.Sprintf("%s/v1/bus/down%d?access_token=%s", proxy.url, down, viewer.Token))
				if down == 0 && status != http.StatusOK {
					t.Fatalf("a stream got %d %s %v", status, body, err)
				}
				if down == len(cluster.Nodes) {
					break
				}
			}
		}
		proxy.await(t, func() error {
			if logs := proxy.logs(t); !strings.Contains(logs, "/v1/bus/down3") {
				return fmt.Errorf("the last stream is not in the logs:\n%s", logs)
			}
			return nil
		})
		if logs := proxy.logs(t); strings.Contains(logs, viewer.Token) {
			t.Errorf("the token is in the logs:\n%s", logs)
		}
	})
}

// A node makes the URLs of SQS queues with the scheme in this header.
func TestANodeLearnsThatTheCallerUsedTLS(t *testing.T) {
	eachProgram(t, func(t *testing.T, p program) {
		node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, r.Header.Get("X-Forwarded-Proto"), "://", r.Host)
		}))
		defer node.Close()
		proxy := p.start(t, []string{node.URL, node.URL, node.URL})
		for _, url := range []string{proxy.url, proxy.secureURL} {
			_, seen, err := proxy.get(t, url)
			check(t, err)
			if seen != url {
				t.Errorf("the node took %s for %s", url, seen)
			}
		}
	})
}
