package scenarios

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/busq/busq/bench/harness"
)

// A link is a proxy in front of a node. It passes calls on, except those that a scenario has planned a fault for.
type link struct {
	url  string
	node http.Handler
	// ended is closed when the test ends, which frees the calls that hang.
	ended chan struct{}

	mu    sync.Mutex
	plans []*plan
	paths []string
}

// A fault deals with one call in the node's place.
type fault func(l *link, w http.ResponseWriter, r *http.Request)

type plan struct {
	path  *regexp.Regexp
	left  int
	fault fault
}

const (
	always = 1 << 30

	pushes = `^POST /v1/queues(/.*/messages)?$`
	takes  = `/take$`
	locks  = `/lock$`
	probes = `/healthz$`
)

func (s *stage) link() *link {
	target, err := url.Parse(s.cluster.Nodes[0].URL)
	check(s.T, err)
	node := harness.Proxy(target)
	node.ErrorLog = log.New(io.Discard, "", 0)
	l := &link{node: node, ended: make(chan struct{})}
	server := httptest.NewUnstartedServer(l)
	// As on a real link, what is not being read soon holds up its writer.
	server.Config.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			_ = conn.(*net.TCPConn).SetReadBuffer(64 << 10)
		}
	}
	server.Start()
	s.Cleanup(func() {
		close(l.ended)
		server.CloseClientConnections()
		server.Close()
	})
	l.url = server.URL
	return l
}

// plan applies a fault to the next calls whose method and path match.
func (l *link) plan(path string, calls int, m fault) *link {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.plans = append(l.plans, &plan{regexp.MustCompile(path), calls, m})
	return l
}

// heal drops all plans.
func (l *link) heal() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.plans = nil
}

// calls counts the calls that have arrived whose method and path match.
func (l *link) calls(path string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	wanted := regexp.MustCompile(path)
	return len(slices.DeleteFunc(slices.Clone(l.paths), func(p string) bool { return !wanted.MatchString(p) }))
}

func (l *link) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path := r.Method + " " + r.URL.Path
	befalls := fault(passOn)
	l.mu.Lock()
	l.paths = append(l.paths, path)
	if i := slices.IndexFunc(l.plans, func(p *plan) bool { return p.left > 0 && p.path.MatchString(path) }); i >= 0 {
		l.plans[i].left--
		befalls = l.plans[i].fault
	}
	l.mu.Unlock()
	befalls(l, w, r)
}

func passOn(l *link, w http.ResponseWriter, r *http.Request) { l.node.ServeHTTP(w, r) }

// answer lets a call take effect, and returns the bytes of its answer. An answer with no length ends only when the
// connection does.
func (l *link) answer(r *http.Request, withLength bool) []byte {
	got := httptest.NewRecorder()
	l.node.ServeHTTP(got, r)
	head := fmt.Sprintf("HTTP/1.1 %d %s\r\nContent-Type: %s\r\nConnection: close\r\n", got.Code, http.StatusText(got.Code),
		got.Header().Get("Content-Type"))
	if withLength {
		head += fmt.Sprintf("Content-Length: %d\r\n", got.Body.Len())
	}
	return append([]byte(head+"\r\n"), got.Body.Bytes()...)
}

// withRawConnection hands over the connection, and closes it afterwards.
func withRawConnection(w http.ResponseWriter, use func(io.Writer)) {
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		defer conn.Close()
		use(conn)
	}
}

func (l *link) pause(length time.Duration) {
	select {
	case <-time.After(length):
	case <-l.ended:
	}
}

// cutAt lets a call take effect, and closes the connection after so many bytes of the answer.
func cutAt(length int, withLength bool) fault {
	return func(l *link, w http.ResponseWriter, r *http.Request) {
		answer := l.answer(r, withLength)
		withRawConnection(w, func(conn io.Writer) { _, _ = conn.Write(answer[:min(length, len(answer))]) })
	}
}

var loseAnswer = cutAt(0, true)

// hang neither reads a call nor answers it.
func hang(l *link, _ http.ResponseWriter, _ *http.Request) { <-l.ended }

// stallAnswer lets a call take effect, and hangs just before the end of the answer.
func stallAnswer(l *link, w http.ResponseWriter, r *http.Request) {
	answer := l.answer(r, true)
	withRawConnection(w, func(conn io.Writer) {
		_, _ = conn.Write(answer[:len(answer)-10])
		<-l.ended
	})
}

// steps is how many parts a slow body comes in.
const steps = 30

func slowAnswer(over time.Duration) fault {
	return func(l *link, w http.ResponseWriter, r *http.Request) {
		answer := l.answer(r, true)
		withRawConnection(w, func(conn io.Writer) {
			for part := range slices.Chunk(answer, len(answer)/steps+1) {
				_, _ = conn.Write(part)
				l.pause(over / steps)
			}
		})
	}
}

func slowUpload(over time.Duration) fault {
	return func(l *link, w http.ResponseWriter, r *http.Request) {
		var body bytes.Buffer
		for range steps {
			l.pause(over / steps)
			_, _ = io.CopyN(&body, r.Body, r.ContentLength/steps+1)
		}
		r.Body = io.NopCloser(&body)
		passOn(l, w, r)
	}
}

func delayed(by time.Duration) fault {
	return func(l *link, w http.ResponseWriter, r *http.Request) {
		l.pause(by)
		passOn(l, w, r)
	}
}

// answerWith answers in the node's place.
func answerWith(status int, contentType, body string) fault {
	return func(_ *link, w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// refuseUnread answers and closes without reading the body, which resets the connection under its writer.
func refuseUnread(status int, contentType, body string) fault {
	return func(_ *link, w http.ResponseWriter, _ *http.Request) {
		withRawConnection(w, func(conn io.Writer) {
			fmt.Fprintf(conn, "HTTP/1.1 %d Refused\r\nContent-Type: %s\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s",
				status, contentType, len(body), body)
		})
	}
}
