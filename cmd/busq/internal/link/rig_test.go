package link

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/server/servertest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/relay"
)

const patience = 30 * time.Second

// A fate is what a test's proxy does with a call.
type fate int

const (
	pass fate = iota
	loseRequest
	loseAnswer
	// lateRequest and lateAnswer hold a call up for lateBy, on its way there or back.
	lateRequest
	lateAnswer
)

const lateBy = 2 * time.Second

// An end is a cluster, with a proxy through which a link reaches it.
type end struct {
	t *testing.T
	// Client has the admin token, and does not go through the proxy.
	*client.Client
	proxyURL, linkToken string
	decide              atomic.Pointer[func(*http.Request) fate]
}

func newEnd(t *testing.T) *end {
	t.Helper()
	cluster := servertest.Start(t, 1)
	e := &end{t: t, Client: connect(t, client.Config{URLs: cluster.URLs(), Token: cluster.AdminToken})}
	e.linkToken = e.issue(wire.Issue{Name: "site7", Role: wire.RoleDevice})
	e.meddle(func(*http.Request) fate { return pass })
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(cluster.URLs()[0])))
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch (*e.decide.Load())(r) {
		case pass:
			forward.ServeHTTP(w, r)
			return
		case lateRequest:
			time.Sleep(lateBy)
			forward.ServeHTTP(w, r)
			return
		case lateAnswer:
			answer := httptest.NewRecorder()
			forward.ServeHTTP(answer, r)
			time.Sleep(lateBy)
			maps.Copy(w.Header(), answer.Header())
			w.WriteHeader(answer.Code)
			_, _ = answer.Body.WriteTo(w)
			return
		case loseAnswer:
			forward.ServeHTTP(httptest.NewRecorder(), r)
		case loseRequest:
		}
		w.WriteHeader(http.StatusBadGateway)
	}))
	t.Cleanup(proxy.Close)
	e.proxyURL = proxy.URL
	return e
}

// newEnds returns a site and a centre, for a test that runs beside others.
func newEnds(t *testing.T) (site, centre *end) {
	t.Helper()
	t.Parallel()
	return newEnd(t), newEnd(t)
}

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it waits for leases to lapse")
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func connect(t *testing.T, config client.Config) *client.Client {
	t.Helper()
	c := must(client.New(config))
	t.Cleanup(c.Close)
	return c
}

func (e *end) meddle(decide func(*http.Request) fate) { e.decide.Store(&decide) }

func isPush(r *http.Request) bool { return r.Method == http.MethodPost && r.URL.Path == "/v1/queues" }

func (e *end) issue(issue wire.Issue) string { return must(e.IssueToken(e.t.Context(), issue)).Token }

func (e *end) policy(policy wire.Policy) { must(e.SetPolicy(e.t.Context(), policy)) }

func (e *end) bind(queue, from string) {
	must(e.SetBinding(e.t.Context(), queue, wire.BindingSpec{From: []string{from}}))
}

// fill pushes the numbers from first up to, but not including, last. Each draft is made from a template.
func (e *end) fill(template client.Draft, first, last int) {
	for numbers := range slices.Chunk(numbersFrom(first, last), client.MaxBatch) {
		var batch client.Batch
		for _, number := range numbers {
			template.Payload = number
			batch.Messages = append(batch.Messages, template)
		}
		must(e.PushBatch(e.t.Context(), batch))
	}
}

func numbersFrom(first, last int) (numbers []int) {
	for number := first; number < last; number++ {
		numbers = append(numbers, number)
	}
	return numbers
}

func (e *end) counts(queue string) wire.Counts {
	counts := must(e.Queue(e.t.Context(), queue)).Counts
	counts.Bytes = 0
	return counts
}

func (e *end) await(queue string, want wire.Counts) {
	e.t.Helper()
	for deadline := time.Now().Add(patience); e.counts(queue) != want; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			e.t.Fatalf("%s has %+v, want %+v", queue, e.counts(queue), want)
		}
	}
}

func (e *end) messages(queue string) (messages []client.Message) {
	for page := (client.Page{Max: client.MaxBatch}); ; {
		answer := must(e.Peek(e.t.Context(), queue, "", page))
		messages = append(messages, answer.Messages...)
		if answer.Next == nil {
			return messages
		}
		page.After = *answer.Next
	}
}

func (e *end) expectNumbers(queue string, want []int) {
	e.t.Helper()
	var got []int
	for _, m := range e.messages(queue) {
		got = append(got, must(strconv.Atoi(string(m.Payload))))
	}
	if !slices.Equal(got, want) {
		e.t.Fatalf("%s has %d messages, want %d in order; they start %v", queue, len(got), len(want), got[:min(len(got), 30)])
	}
}

// lockOne waits for a queue's next message.
func (e *end) lockOne(queue string) client.Message {
	e.t.Helper()
	messages := must(e.Lock(e.t.Context(), queue, client.LockOptions{Wait: patience}))
	if len(messages) == 0 {
		e.t.Fatalf("nothing came to %s", queue)
	}
	return messages[0]
}

// A process is a running link.
type process struct {
	cancel  context.CancelFunc
	clients []*client.Client
	ended   chan struct{}
	err     error

	mu  sync.Mutex
	log bytes.Buffer
}

func (p *process) Write(line []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(line)
}

func (p *process) logged(text string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Count(p.log.String(), text)
}

func (p *process) awaitLog(t *testing.T, text string) {
	t.Helper()
	for deadline := time.Now().Add(patience); p.logged(text) == 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the link never logged %q", text)
		}
	}
}

// kill ends the process as a crash would: it makes no further call.
func (p *process) kill() {
	for _, c := range p.clients {
		c.Close()
	}
	p.cancel()
}

func start(local, remote *end, plan Plan) *process {
	t := local.t
	p := &process{ended: make(chan struct{})}
	for _, e := range []*end{local, remote} {
		p.clients = append(p.clients, connect(t, client.Config{URLs: []string{e.proxyURL}, Token: e.linkToken, RetryFor: -1}))
	}
	var ctx context.Context
	ctx, p.cancel = context.WithCancel(context.Background())
	plan.Name = cmp.Or(plan.Name, "site7")
	go func() {
		defer close(p.ended)
		p.err = Run(ctx, plan, p.clients[0], p.clients[1], relay.NewMonitor(slog.New(slog.NewTextHandler(p, nil))))
	}()
	t.Cleanup(func() {
		p.kill()
		if t.Failed() {
			p.mu.Lock()
			defer p.mu.Unlock()
			t.Log(p.log.String())
		}
	})
	return p
}

func up(patterns ...string) Plan   { return Plan{Up: patterns} }
func down(patterns ...string) Plan { return Plan{Down: patterns} }
