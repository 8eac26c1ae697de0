package server

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/busq/busq/api/server/metrics"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/raft"
)

const patience = 30 * time.Second

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func run(t *testing.T, config Config) *Server {
	t.Helper()
	config.Listen = "127.0.0.1:0"
	if config.Data == "" {
		config.Data = t.TempDir()
	}
	s, err := Start(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Kill)
	return s
}

// call returns an answer as text, from its status line to the end of its body.
// Headers are names and values, in turn.
func call(client *http.Client, s *Server, method, path, body string, headers ...string) string {
	request := must(http.NewRequestWithContext(context.Background(), method, s.URL()+path, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+s.AdminToken())
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := client.Do(request)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	return fmt.Sprintln(response.Proto, response.Status, response.Header, string(must(io.ReadAll(response.Body))))
}

func expect(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Fatalf("want %q in %.600q", part, got)
		}
	}
}

func await(t *testing.T, part string, get func() string) {
	t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if strings.Contains(get(), part) {
			return
		}
	}
	t.Fatalf("not within %s: %q", patience, part)
}

func awaitMetric(t *testing.T, client *http.Client, s *Server, line string) {
	t.Helper()
	await(t, line+"\n", func() string { return call(client, s, "GET", "/metrics", "") })
}

// send writes the start of a request on a connection of its own.
func send(t *testing.T, address, text string) net.Conn {
	conn := must(net.Dial("tcp", strings.TrimPrefix(address, "http://")))
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	must(io.WriteString(conn, text))
	return conn
}

func receive(conn net.Conn) string {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	return response.Status + " " + string(must(io.ReadAll(response.Body)))
}

func post(s *Server, path, rest string) string {
	return "POST " + path + " HTTP/1.1\r\nHost: busq\r\nAuthorization: Bearer " + s.AdminToken() + "\r\n" + rest
}

// secure gives a configuration a certificate, and returns a client that trusts it.
func secure(t *testing.T, config *Config) *http.Client {
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "pem")
		must(0, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	config.TLSCert = write("CERTIFICATE", lender.Certificate().Raw)
	config.TLSKey = write("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)))
	roots := x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	return &http.Client{
		Transport: &http.Transport{
			TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, ForceAttemptHTTP2: true,
		},
	}
}

func TestABadConfigurationSaysWhatToMend(t *testing.T) {
	t.Parallel()
	busy := strings.TrimPrefix(run(t, Config{}).URL(), "http://")
	for want, config := range map[string]Config{
		"BUSQ_ADMIN_TOKEN holds a secret of 5":    {AdminTokens: []string{strings.Repeat("x", 32), "short"}},
		"BUSQ_CLUSTER_SECRET holds a secret of 5": {ClusterSecrets: []string{"short"}},
		"--peers needs":      {Peers: "n1=127.0.0.1:1", AdminTokens: []string{strings.Repeat("x", 32)}},
		"ID=HOST:PORT":       {Peers: "n1"},
		"go together":        {TLSCert: "cert.pem"},
		"loading --tls-cert": {TLSCert: "absent.pem", TLSKey: "absent.pem"},
		"--advertise-url":    {AdvertiseURL: "n1:7420"},
		"--cors-origin":      {CORSOrigins: []string{"https://app.example/page"}},
		"--listen":           {Listen: busy},
	} {
		config.Data = filepath.Join(t.TempDir(), "data")
		_, err := Start(config)
		expect(t, fmt.Sprint(err), want)
		if _, err := os.Stat(config.Data); err == nil {
			t.Errorf("%s: the data folder was made all the same", want)
		}
	}
}

func TestALoneNodeKeepsItsAdminTokenAndMessages(t *testing.T) {
	t.Parallel()
	config := Config{Data: filepath.Join(t.TempDir(), "new")}
	first := run(t, config)
	expect(t, call(http.DefaultClient, first, "POST", "/v1/queues/q/messages", `"kept"`), "201")
	must(0, first.Shutdown(t.Context()))
	<-first.Done()
	must(0, first.Err())

	second := run(t, config)
	path := filepath.Join(config.Data, AdminTokenFile)
	expect(t, string(must(os.ReadFile(path))), first.AdminToken(), second.AdminToken())
	expect(t, must(os.Stat(path)).Mode().String(), "-rw-------")
	expect(t, call(http.DefaultClient, second, "POST", "/v1/queues/q/take", ""), `"kept"`)
}

func TestEveryListedAdminTokenIsAccepted(t *testing.T) {
	t.Parallel()
	tokens := []string{strings.Repeat("n", 32), strings.Repeat("o", 32)}
	s := run(t, Config{AdminTokens: tokens})
	for _, token := range tokens {
		expect(t, call(http.DefaultClient, s, "GET", "/v1/whoami", "", "Authorization", "Bearer "+token), `"role":"admin"`)
	}
}

func TestANodeWithoutALeaderIsHealthyButNotReady(t *testing.T) {
	t.Parallel()
	own := must(net.Listen("tcp", "127.0.0.1:0"))
	silent := must(net.Listen("tcp", "127.0.0.1:0"))
	secret := []string{strings.Repeat("x", 32)}
	s := run(t, Config{
		Peers: fmt.Sprintf("n1=%s,n2=%s", own.Addr(), silent.Addr()), AdminTokens: secret, ClusterSecrets: secret,
		Tune: func(c *raft.Config) { c.PeerListener = own },
	})
	defer func() { _ = silent.Close() }()
	expect(t, call(http.DefaultClient, s, "GET", "/healthz", ""), "200 OK")
	expect(t, call(http.DefaultClient, s, "GET", "/readyz", ""), "503", "Retry-After", `"code":"unavailable"`, `"missing":["n2"]`)
}

func TestOriginsCanBeNarrowed(t *testing.T) {
	t.Parallel()
	s := run(t, Config{CORSOrigins: []string{"https://App.example/"}})
	from := func(origin string) string {
		return call(http.DefaultClient, s, "GET", "/healthz", "", "Origin", origin)
	}
	expect(t, from("https://app.example"), "Access-Control-Allow-Origin:[https://app.example]")
	if answer := from("https://other.example"); strings.Contains(answer, "Access-Control-Allow") {
		t.Error(answer)
	}
}

func TestShutdownAnswersWaitingCallsOverHTTP2(t *testing.T) {
	t.Parallel()
	const calls = 1000
	var config Config
	client := secure(t, &config)
	s := run(t, config)
	expect(t, call(client, s, "POST", "/v1/queues/other/messages", "1"), "HTTP/2.0 201", "Busq-Leader:[https://")
	answers := make(chan string, calls)
	for range calls {
		go func() { answers <- call(client, s, "POST", "/v1/queues/q/lock?wait=60s", "") }()
	}
	awaitMetric(t, client, s, fmt.Sprint("busq_waiting_locks ", calls))
	awaitMetric(t, client, s, "busq_http_connections 1")
	must(0, s.Shutdown(t.Context()))
	for range calls {
		expect(t, <-answers, "503", "Retry-After", `"code":"unavailable"`)
	}
}

func TestAStalledRequestIsDroppedButAWaitingOneIsNot(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits out the stall timeout")
	}
	t.Parallel()
	var config Config
	client := secure(t, &config)
	s := run(t, Config{})
	s2 := run(t, config)
	waiting := send(t, s.URL(), post(s, "/v1/queues/q/take?wait=60s", "Content-Length: 2\r\n\r\n{}"))
	waiting2 := make(chan string, 1)
	go func() { waiting2 <- call(client, s2, "POST", "/v1/queues/q/take?wait=60s", "{}") }()
	awaitMetric(t, http.DefaultClient, s, "busq_waiting_locks 1")
	awaitMetric(t, client, s2, "busq_waiting_locks 1")

	inHeaders := send(t, s.URL(), post(s, "/v1/queues/q/messages", ""))
	inBody := send(t, s.URL(), post(s, "/v1/queues", "Content-Length: 8000000\r\n\r\n{"))
	expect(t, receive(inBody), "400", "stalled")
	expect(t, receive(inHeaders), "EOF")
	awaitMetric(t, http.DefaultClient, s, "busq_http_bytes_in_flight 0")

	call(http.DefaultClient, s, "POST", "/v1/queues/q/messages", `"late"`)
	call(client, s2, "POST", "/v1/queues/q/messages", `"late"`)
	expect(t, receive(waiting), `"late"`)
	expect(t, <-waiting2, `"late"`)
}

func TestAnOversizedBodyIsRefusedBeforeItEnds(t *testing.T) {
	t.Parallel()
	s := run(t, Config{})
	expect(t, receive(send(t, s.URL(), post(s, "/v1/queues", "Content-Length: 9000000\r\n\r\n"))), "413", "too_large")
	chunk := "10000\r\n" + strings.Repeat("1", 0x10000) + "\r\n"
	expect(t, receive(send(t, s.URL(),
		post(s, "/v1/queues/q/messages", "Transfer-Encoding: chunked\r\n\r\n"+
			strings.Repeat(chunk, wire.MaxQueuePayloadBytes/0x10000+2)))), "413", "too_large")
}

func TestConnectionsPastTheLimitAreRefusedUntilOneCloses(t *testing.T) {
	t.Parallel()
	const request = "GET / HTTP/1.1\r\nHost: busq\r\n\r\n"
	s := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	d := newLimitListener(s.Listener, 1, true, metrics.New(""), slog.New(slog.DiscardHandler))
	s.Listener = d
	s.Config.ConnState = d.track
	s.Start()
	defer s.Close()
	attempt := func() string { return receive(send(t, s.URL, request)) }

	first := send(t, s.URL, request)
	expect(t, receive(first), "200")
	expect(t, attempt(), "503", "file descriptors")
	must(0, first.Close())
	await(t, "200", attempt)
}
