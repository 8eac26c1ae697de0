// Package wan stands for the long and unreliable path between a site and a cluster. It is an HTTP proxy on loopback before each
// node, which delays calls, loses them or their answers, and holds them through an outage.
//
// It adds a delay to each call as a whole. It does not limit bandwidth, and a new connection costs nothing.
package wan

import (
	"bytes"
	"context"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"time"

	"github.com/busq/busq/bench/harness"
)

// Conditions say what a path does to calls. The zero value passes them on at once.
type Conditions struct {
	RoundTrip time.Duration
	// LostCalls and LostAnswers are the shares of calls that never arrive, and that arrive but whose answers do not.
	LostCalls, LostAnswers float64
	// Cut holds each call until the conditions change. It then arrives late, even if its caller has given up or died.
	Cut bool
}

// A Path is a proxy for each node of a cluster.
type Path struct {
	// URLs are the proxies', in the order of the nodes.
	URLs []string

	servers []*httptest.Server
	open    context.Context
	close   context.CancelFunc

	mu         sync.Mutex
	conditions Conditions
	// changed is closed and replaced whenever the conditions are set.
	changed chan struct{}
}

// New starts a path to the nodes with some URLs.
func New(nodes []string, conditions Conditions) (*Path, error) {
	p := &Path{conditions: conditions, changed: make(chan struct{})}
	p.open, p.close = context.WithCancel(context.Background())
	for _, node := range nodes {
		location, err := url.Parse(node)
		if err != nil {
			p.Close()
			return nil, err
		}
		forward := harness.Proxy(location)
		forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.carry(w, r, forward) }))
		p.servers = append(p.servers, server)
		p.URLs = append(p.URLs, server.URL)
	}
	return p, nil
}

// Close stops the proxies.
func (p *Path) Close() {
	p.close()
	for _, server := range p.servers {
		server.CloseClientConnections()
		server.Close()
	}
}

// Set changes the conditions.
func (p *Path) Set(conditions Conditions) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conditions = conditions
	close(p.changed)
	p.changed = make(chan struct{})
}

// awaitPassage waits until the path is not cut, and returns its conditions then, and whether it had to wait.
func (p *Path) awaitPassage() (conditions Conditions, waited bool) {
	for {
		p.mu.Lock()
		conditions = p.conditions
		changed := p.changed
		p.mu.Unlock()
		if !conditions.Cut || p.open.Err() != nil {
			return conditions, waited
		}
		waited = true
		select {
		case <-changed:
		case <-p.open.Done():
		}
	}
}

func (p *Path) carry(w http.ResponseWriter, r *http.Request, forward http.Handler) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	conditions, late := p.awaitPassage()
	if late {
		r = r.WithContext(p.open)
	}
	_ = harness.Sleep(p.open, conditions.RoundTrip/2)
	if rand.Float64() < conditions.LostCalls {
		panic(http.ErrAbortHandler)
	}
	answer := httptest.NewRecorder()
	forward.ServeHTTP(answer, r)
	conditions, _ = p.awaitPassage()
	_ = harness.Sleep(p.open, conditions.RoundTrip/2)
	if rand.Float64() < conditions.LostAnswers {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w)
}
