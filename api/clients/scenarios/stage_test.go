package scenarios

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/local"
)

// patience bounds every wait. Only a failing scenario uses it up.
const patience = time.Minute

// A stage is one scenario's view of the cluster: a project of its own, and one driver.
type stage struct {
	*testing.T
	cluster *local.Cluster
	driver  *driver
	project string
	token   wire.Issued
}

func newStage(t *testing.T, cluster *local.Cluster, d *driver) *stage {
	s := &stage{T: t, cluster: cluster, driver: d, project: rand.Text()}
	issue := fmt.Sprintf(`{"name": "scenario", "role": "service", "project": %q}`, s.project)
	s.http(http.MethodPost, "/v1/tokens", issue, &s.token)
	return s
}

// subject puts the project in front, so that no scenario hears another's broadcasts.
func (s *stage) subject(rest string) string { return s.project + "." + rest }

// http calls the cluster as its admin, past the client under test, and decodes the answer into result if given.
func (s *stage) http(method, path, body string, result any) {
	s.Helper()
	request, err := http.NewRequestWithContext(s.Context(), method, s.cluster.Nodes[0].URL+path, strings.NewReader(body))
	check(s.T, err)
	request.Header.Set("Authorization", "Bearer "+s.cluster.AdminToken)
	request.Header.Set(wire.HeaderProject, s.project)
	response, err := http.DefaultClient.Do(request)
	check(s.T, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	check(s.T, err)
	if response.StatusCode >= http.StatusMultipleChoices {
		s.Fatalf("%s %s: %s", method, path, answer)
	}
	if result != nil {
		check(s.T, json.Unmarshal(answer, result))
	}
}

// peek lists what a queue holds.
func (s *stage) peek(subject string) []wire.Message {
	s.Helper()
	var page wire.MessagePage
	s.http(http.MethodGet, "/v1/queues/"+s.subject(subject)+"/messages?state=all&max=1000", "", &page)
	return page.Messages
}

func (s *stage) await(what string, happened func() bool) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	check(s.T, local.Await(ctx, func() error {
		if happened() {
			return nil
		}
		return fmt.Errorf("waiting for %s", what)
	}))
}

func (s *stage) equal(what string, got, want any) {
	s.Helper()
	if !reflect.DeepEqual(got, want) {
		s.Fatalf("%s: got %.300s, want %.300s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// A lossyNode stands before a node. It lets the first call whose path has a given ending take effect, and then cuts
// the connection in place of the answer.
type lossyNode struct {
	url   string
	calls atomic.Int64 // with that ending
}

func (s *stage) lossyNode(endings ...string) *lossyNode {
	target, err := url.Parse(s.cluster.Nodes[0].URL)
	check(s.T, err)
	lossy, proxy := &lossyNode{}, local.Proxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, ending := range endings {
			if strings.HasSuffix(r.URL.Path, ending) && lossy.calls.Add(1) == 1 {
				proxy.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			}
		}
		proxy.ServeHTTP(w, r)
	}))
	s.Cleanup(server.Close)
	lossy.url = server.URL
	return lossy
}

// An actor is one client in the driver. Its commands' subjects are put under the stage's project.
type actor struct {
	*stage
	name string
}

// connect makes a client of the given URLs, or of every node's.
func (s *stage) connect(urls ...string) *actor {
	s.Helper()
	if len(urls) == 0 {
		urls = s.cluster.URLs()
	}
	a := &actor{s, rand.Text()}
	a.do(command{Op: "connect", URLs: urls, Token: s.token.Token})
	s.Cleanup(func() {
		a.do(command{Op: "proceed"})
		a.do(command{Op: "close"})
	})
	return a
}

// start sends a command and returns the means to wait for its answer.
func (a *actor) start(c command) func() report {
	a.Helper()
	if c.Client = a.name; c.Subject != "" {
		c.Subject = a.subject(c.Subject)
	}
	answer, err := a.driver.start(c)
	check(a.T, err)
	return func() report {
		a.Helper()
		select {
		case r := <-answer:
			return r
		case <-a.driver.ended:
			a.Fatalf("the driver ended during %s", c.Op)
		case <-time.After(patience):
			a.Fatalf("%s %s has not returned", c.Op, c.Subject)
		}
		return report{}
	}
}

func (s *stage) succeeded(r report) report {
	s.Helper()
	if r.Error != nil {
		s.Fatalf("%s: %s", r.Error.Code, r.Error.Message)
	}
	return r
}

func (a *actor) do(c command) report {
	a.Helper()
	return a.succeeded(a.start(c)())
}

// refused runs a command that must fail with the code, and with a message that holds the text.
func (a *actor) refused(c command, code wire.Code, text string) {
	a.Helper()
	r := a.start(c)()
	if r.Error == nil || r.Error.Code != string(code) || !strings.Contains(r.Error.Message, text) {
		a.Fatalf("%s %s: got the error %+v, want %s with %q", c.Op, c.Subject, r.Error, code, text)
	}
}

// one runs a take or a lock that must give exactly one message.
func (a *actor) one(c command) message {
	a.Helper()
	messages := a.do(c).Messages
	a.equal("messages from "+c.Op, len(messages), 1)
	return messages[0]
}

// heard waits until the actor's handler has been given at least count messages, and returns them all.
func (a *actor) heard(count int) []message {
	a.Helper()
	var messages []message
	a.await(fmt.Sprint(count, " messages"), func() bool {
		messages = nil
		for _, event := range a.driver.eventsOf(a.name) {
			if event.Heard != nil {
				messages = append(messages, *event.Heard)
			}
		}
		return len(messages) >= count
	})
	return messages
}

func (a *actor) gap() gap {
	a.Helper()
	var found *gap
	a.await("a gap", func() bool {
		for _, event := range a.driver.eventsOf(a.name) {
			if found = event.Gap; found != nil {
				return true
			}
		}
		return false
	})
	return *found
}

func payloads(messages []message) []string {
	var texts []string
	for _, m := range messages {
		texts = append(texts, m.Payload)
	}
	return texts
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
