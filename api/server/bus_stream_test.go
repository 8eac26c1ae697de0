package server_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/raft/porttest"
)

type eventStream struct {
	t     *testing.T
	lines *bufio.Reader
	cut   context.CancelFunc
}

// openStream returns once the opening comment has arrived.
func (c caller) openStream(path string) eventStream {
	c.t.Helper()
	return c.openStreamWith(path, ": listening\n")
}

func (c caller) openStreamWith(path, opening string) eventStream {
	c.t.Helper()
	ctx, cut := context.WithTimeout(c.ctx, 2*patience)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url+path, nil)
	equal(c.t, err, nil)
	request.Header = c.with("Accept", "text/event-stream").header
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := httpClient.Do(request) //nolint:bodyclose // ending ctx closes it
	equal(c.t, err, nil)
	equal(c.t, []any{response.StatusCode, response.Header.Get("Content-Type")}, []any{200, "text/event-stream"})
	s := eventStream{t: c.t, lines: bufio.NewReader(response.Body), cut: cut}
	equal(c.t, s.block(), opening)
	return s
}

// block reads up to the next empty line.
func (s eventStream) block() (block string) {
	s.t.Helper()
	for {
		line, err := s.lines.ReadString('\n')
		equal(s.t, err, nil)
		if line == "\n" {
			return block
		}
		block += line
	}
}

func (s eventStream) event() string {
	s.t.Helper()
	for {
		if block := s.block(); block[0] != ':' {
			return block
		}
	}
}

func (s eventStream) message() (m wire.BusMessage) {
	s.t.Helper()
	id, data, _ := strings.Cut(s.event(), "\ndata: ")
	equal(s.t, json.Unmarshal([]byte(data), &m), nil)
	equal(s.t, id, fmt.Sprint("id: ", m.Seq))
	return m
}

func TestAStreamIsASubscriptionForAsLongAsItLasts(t *testing.T) {
	c := newProject(t)
	stream := c.on(1).openStream("/v1/bus/lasting.>?broadcasts=false")
	padding := strings.Repeat("x", 200_000)
	equal(t, c.on(0).send("lasting.a", "[\r\n\"a\\nb\",\""+padding+"\",\n1.10]"), 1)
	equal(t, string(stream.message().Payload), `[  "a\nb","`+padding+`", 1.10]`)
	stream.cut()
	eventually(t, "the subscription's end", func() bool { return c.on(0).send("lasting.a?scope=project", "1") == 0 })
}

func TestAStreamResumesOnAnotherNodeFromItsLastEventID(t *testing.T) {
	c := newProject(t)
	subscription := c.on(0).subscribe("resumed")
	stream := c.on(1).openStream(subscription + "/messages")
	for seq := range uint64(3) {
		c.on(2).send("resumed", "null")
		equal(t, stream.message().Seq, seq+1)
	}
	stream.cut()
	present := func() bool {
		return decode[wire.Subscriptions](c.on(2).get("/v1/subscriptions").expect(200)).Subscriptions[0].Present
	}
	eventually(t, "its absence", func() bool { return !present() })

	stream = c.on(2).with("Last-Event-ID", "1").openStream(subscription + "/messages?after=0")
	equal(t, []any{stream.message().Seq, stream.message().Seq, present()}, []any{uint64(2), uint64(3), true})
}

func TestAStreamSaysHowManyItLost(t *testing.T) {
	c := newProject(t)
	subscription := c.subscribe("lossy")
	for range 11 {
		c.post("/v1/bus", batchOf(1000, `{"subject":"lossy","payload":1,"scope":"project"}`)).expect(202)
	}
	stream := c.leader().openStream(subscription + "/messages")
	equal(t, stream.event(), "event: dropped\ndata: {\"dropped\":1000}\n")
	equal(t, stream.message().Seq, 1001)
}

func TestAScreensStreamEndsWithItsToken(t *testing.T) {
	c := newProject(t)
	viewer := c.issue(`"role":"viewer"`)
	subscription := c.on(0).using(viewer.Token).subscribe("revoked")
	stream := c.on(1).using("").openStream(subscription + "/messages?access_token=" + viewer.Token)
	c.do("DELETE", "/v1/tokens/"+viewer.ID, "").expect(204)
	_, err := io.ReadAll(stream.lines)
	equal(t, err, nil)
	eventually(t, "the subscription's end", func() bool { return c.send("revoked?scope=project", "1") == 0 })
}

// proxyTimeout stands in for nginx's 60 s, the one default that is changed. Like
// that, it is longer than the heartbeat and than the node's own read timeout.
const proxyTimeout = 19 * time.Second

// startNginx balances over the nodes, and returns its URL.
func startNginx(t *testing.T, nodes []string) string {
	free, err := porttest.FreeAddresses(1)
	equal(t, err, nil)
	address := free[0]
	dir := t.TempDir()
	config := fmt.Sprintf(`daemon off; master_process off; pid nginx.pid; events {}
		http {
			access_log off;
			client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
			upstream busq { %s; }
			server { listen %s; location / { proxy_pass http://busq; proxy_read_timeout %s; } }
		}`, strings.ReplaceAll(strings.Join(nodes, "; "), "http://", "server "), address, proxyTimeout)
	equal(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(config), 0o600), nil)
	nginx := exec.CommandContext(t.Context(), "nginx", "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	nginx.Stderr = t.Output()
	if err := nginx.Start(); err != nil {
		t.Fatalf("this test needs nginx on PATH: %v", err)
	}
	t.Cleanup(func() { _ = nginx.Wait() }) // the test's context has killed it
	eventually(t, "nginx listening", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "http://" + address
}

func TestBehindNginxEventsArriveAtOnceAndAnIdleStreamLives(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs nginx, and waits out its timeout")
	}
	c := newProject(t)
	c.url = startNginx(t, shared.URLs())
	// Were nginx buffering, a few bytes would never arrive, however long we waited.
	streams := []eventStream{c.openStream(c.subscribe("proxied") + "/messages"), c.openStream("/v1/bus/proxied?broadcasts=false")}
	for seq, idle := range []time.Duration{0, proxyTimeout + time.Second} {
		time.Sleep(idle) // the idleness is what is being tested
		equal(t, c.send("proxied", "1"), 2)
		for _, stream := range streams {
			equal(t, stream.message().Seq, uint64(seq+1))
		}
	}
}
