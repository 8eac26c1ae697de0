package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/busq/busq/api/server/servertest"
	"github.com/busq/busq/api/wire"
)

const patience = 30 * time.Second

var (
	// shared serves every test that leaves its settings and members alone. Each
	// has a project of its own.
	shared     *servertest.Cluster
	projects   atomic.Int64
	httpClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
)

func TestMain(m *testing.M) {
	var err error
	shared, err = servertest.New(3)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer shared.Close()
	m.Run()
}

// A caller makes calls through one node with one token. It checks every answer against
// openapi.yaml.
type caller struct {
	t          *testing.T
	ctx        context.Context
	cluster    *servertest.Cluster
	url, token string
	header     http.Header
}

func adminOf(t *testing.T, cluster *servertest.Cluster) caller {
	return caller{
		t: t, ctx: t.Context(), cluster: cluster, url: cluster.Nodes[0].URL(), token: cluster.AdminToken, header: http.Header{},
	}
}

// newProject runs the test in parallel, as the admin of a new project on the
// shared cluster. It calls through a follower, so that forwarding is tested too.
func newProject(t *testing.T) caller {
	t.Parallel()
	return adminOf(t, shared).with(wire.HeaderProject, fmt.Sprint("p", projects.Add(1))).follower()
}

func (c caller) on(node int) caller {
	c.url = c.cluster.Nodes[node%len(c.cluster.Nodes)].URL()
	return c
}

func (c caller) leader() caller   { return c.on(c.cluster.Leader(c.t)) }
func (c caller) follower() caller { return c.on(c.cluster.Leader(c.t) + 1) }

func (c caller) with(header, value string) caller {
	c.header = c.header.Clone()
	c.header.Set(header, value)
	return c
}

func (c caller) using(token string) caller {
	c.token = token
	c.header = http.Header{}
	return c
}

// issue makes a token from the fields of a JSON object, which leaves out the name.
func (c caller) issue(fields string) wire.Issued {
	c.t.Helper()
	return decode[wire.Issued](c.post("/v1/tokens", `{"name":"test",`+fields+`}`).expect(201))
}

// as returns a caller with a new token, which has a role and any further fields.
func (c caller) as(role wire.Role, fields ...string) caller {
	c.t.Helper()
	return c.using(c.issue(strings.Join(append(fields, fmt.Sprintf(`"role":%q`, role)), ",")).Token)
}

type answer struct {
	t      *testing.T
	call   string
	err    error
	status int
	header http.Header
	body   string
}

// do makes a call. It may run on any goroutine, but its answer must be checked on the test's goroutine.
func (c caller) do(method, path, body string) answer {
	a := answer{t: c.t, call: fmt.Sprintf("%s %.100s", method, path)}
	request, err := http.NewRequestWithContext(c.ctx, method, c.url+path, strings.NewReader(body))
	a.err = err
	if err != nil {
		return a
	}
	request.Header = c.header.Clone()
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := httpClient.Do(request)
	a.err = err
	if err != nil {
		return a
	}
	defer func() { _ = response.Body.Close() }()
	a.status = response.StatusCode
	a.header = response.Header
	if a.header.Get("Content-Type") != "text/event-stream" {
		var raw []byte
		raw, a.err = io.ReadAll(response.Body)
		a.body = string(raw)
	}
	if a.err == nil {
		a.err = conforms(request, a)
	}
	return a
}

func (c caller) get(path string) answer        { return c.do("GET", path, "") }
func (c caller) post(path, body string) answer { return c.do("POST", path, body) }

// begin makes a call in the background, and returns a function that waits for its answer.
func (c caller) begin(method, path, body string) func() answer {
	done := make(chan answer, 1)
	go func() { done <- c.do(method, path, body) }()
	return func() answer { return <-done }
}

func (a answer) expect(status int) answer {
	a.t.Helper()
	if a.err != nil || a.status != status {
		a.t.Fatalf("%s: want %d, got %d %.300s (%v)", a.call, status, a.status, a.body, a.err)
	}
	return a
}

// refused expects an error whose detail mentions some words.
func (a answer) refused(code wire.Code, mentions ...string) wire.Problem {
	a.t.Helper()
	p := decode[wire.Problem](a.expect(code.Status()))
	for _, words := range mentions {
		if !strings.Contains(p.Detail, words) {
			a.t.Fatalf("%s: the detail %q does not mention %q", a.call, p.Detail, words)
		}
	}
	if p.Code != code {
		a.t.Fatalf("%s: want %s, got %s", a.call, code, a.body)
	}
	return p
}

func (a answer) messages() []wire.Message {
	a.t.Helper()
	return decode[wire.Messages](a.expect(200)).Messages
}

func (a answer) only() wire.Message {
	a.t.Helper()
	messages := a.messages()
	if len(messages) != 1 {
		a.t.Fatalf("%s: want one message, got %.300s", a.call, a.body)
	}
	return messages[0]
}

func decode[T any](a answer) (value T) {
	a.t.Helper()
	if err := json.Unmarshal([]byte(a.body), &value); err != nil {
		a.t.Fatalf("%s: %v in %.300s (%v)", a.call, err, a.body, a.err)
	}
	return value
}

// withOptions puts a verb between a queue and its options: "q?max=2".
func withOptions(queue, verb string) string {
	name, options, _ := strings.Cut(queue, "?")
	return "/v1/queues/" + name + "/" + verb + "?" + options
}

func (c caller) push(queue, payload string) string {
	c.t.Helper()
	return decode[wire.Pushed](c.post(withOptions(queue, "messages"), payload).expect(201)).ID
}

func (c caller) lock(queue string) answer { return c.post(withOptions(queue, "lock"), "") }
func (c caller) take(queue string) answer { return c.post(withOptions(queue, "take"), "") }

func (c caller) settle(verb string, m wire.Message) answer {
	return c.post("/v1/locks/"+verb, `{"receipts":["`+m.Receipt+`"]}`)
}

func (c caller) counts(queue string) wire.Counts {
	c.t.Helper()
	counts := decode[wire.Queue](c.get("/v1/queues/" + queue).expect(200)).Counts
	counts.Bytes = 0
	return counts
}

// batchOf is the body that pushes one draft n times.
func batchOf(n int, draft string) string {
	return `{"messages":[` + strings.TrimSuffix(strings.Repeat(draft+",", n), ",") + `]}`
}

// awaitMetric waits for this node to report a line.
func (c caller) awaitMetric(line string) {
	c.t.Helper()
	admin := c.using(c.cluster.AdminToken)
	eventually(c.t, line, func() bool { return strings.Contains(admin.get("/metrics").expect(200).body, "\n"+line+"\n") })
}

// awaitTime waits for the cluster's clock to pass a time.
func (c caller) awaitTime(when wire.Time) {
	c.t.Helper()
	admin := c.using(c.cluster.AdminToken).leader()
	eventually(c.t, "the time "+when.String(), func() bool {
		return decode[wire.Cluster](admin.get("/v1/cluster").expect(200)).Time.After(when.Time)
	})
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("not within %s: %s", patience, what)
		}
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %.400s, want %.400s", fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}
