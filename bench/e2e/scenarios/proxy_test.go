package scenarios

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/raft/porttest"
)

// A proxy is a real nginx or HAProxy in front of all the nodes.
type proxy struct {
	name, program string
	// manual means that it has the settings of docs/deploy, and not only Debian's.
	manual bool
	// sticky means that one client's calls all go to one node.
	sticky bool
}

var (
	defaultNginx = proxy{name: "nginx by default", program: "nginx"}
	proxies      = []proxy{
		defaultNginx,
		{name: "nginx by the manual", program: "nginx", manual: true},
		{name: "HAProxy by default", program: "haproxy"},
		{name: "HAProxy by the manual", program: "haproxy", manual: true, sticky: true},
	}
)

// These configurations have what Debian's files set for every site, without what needs root. Sites name their addresses
// as docs/deploy does.
const (
	nginxFrame = `daemon off; master_process off; pid nginx.pid; events { worker_connections 4096; }
http {
	access_log off; gzip on; default_type application/octet-stream;
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	%s
}`
	nginxSite = `upstream busq { server a:7420; server b:7420; server c:7420; }
server { listen 8080; location / { proxy_pass http://busq; } }`

	haproxyFrame = `global
	maxconn 2000
defaults
	mode http
	timeout connect 5000
	timeout client 50000
	timeout server 50000
%s
`
	haproxySite = `listen busq
	bind :8080
	server n1 a:7420
	server n2 b:7420
	server n3 c:7420`
)

// start returns the proxy's URL. Without the program it skips the test, except in CI.
func (p proxy) start(t *testing.T, cluster *harness.Cluster) string {
	t.Helper()
	if _, err := exec.LookPath(p.program); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	free, err := porttest.FreeAddresses(1)
	check(t, err)
	address := free[0]
	dir := t.TempDir()
	path := filepath.Join(dir, "proxy.conf")
	frame := nginxFrame
	site := nginxSite
	file := "nginx.conf"
	arguments := []string{"-p", dir, "-c", path, "-e", "stderr"}
	if p.program == "haproxy" {
		frame = haproxyFrame
		site = haproxySite
		file = "haproxy.cfg"
		arguments = []string{"-db", "-f", path}
	}
	if p.manual {
		text, err := os.ReadFile("../../../docs/deploy/" + file)
		check(t, err)
		site = string(text)
	}
	site = strings.NewReplacer(
		"a:7420", cluster.Nodes[0].Address, "b:7420", cluster.Nodes[1].Address, "c:7420", cluster.Nodes[2].Address,
		":8080", address, "8080", address, "/var/log/nginx", dir,
	).Replace(site)
	check(t, os.WriteFile(path, fmt.Appendf(nil, frame, site), 0o600))

	process, err := harness.Launch(exec.Command(p.program, arguments...), filepath.Join(dir, "log"))
	check(t, err)
	t.Cleanup(process.Kill)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	check(t, process.Await(ctx, func() error {
		response, err := http.Get("http://" + address + "/healthz")
		if err == nil {
			response.Body.Close()
		}
		return err
	}))
	return "http://" + address
}
