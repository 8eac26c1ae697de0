package scenarios

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness"
)

// patience bounds every wait. Only a failing scenario uses it up.
const patience = time.Minute

// A stage is one scenario's view of the cluster: a project of its own, and one driver.
type stage struct {
	*testing.T
	cluster *harness.Cluster
	driver  *driver
	project string
	token   wire.Issued
	// front is the URL of the proxy that clients go through, if there is one. Unless it is sticky, sends may overtake each other.
	front     string
	unordered bool
}

func newStage(t *testing.T, cluster *harness.Cluster, d *driver) *stage {
	s := &stage{T: t, cluster: cluster, driver: d, project: rand.Text()}
	issue := fmt.Sprintf(`{"name": "scenario", "role": "service", "project": %q}`, s.project)
	s.http(http.MethodPost, "/v1/tokens", issue, &s.token)
	return s
}

// subject puts the project in front, so that no scenario hears another's broadcasts.
func (s *stage) subject(rest string) string { return s.project + "." + rest }

// http calls the cluster as its admin, without the client under test, and decodes the answer into result if given.
func (s *stage) http(method, path, body string, result any) {
	s.Helper()
	if answer := s.httpAt(s.cluster.Nodes[0].URL, method, path, body); result != nil {
		check(s.T, json.Unmarshal(answer, result))
	}
}

// httpAt waits through an election, which a busy machine can cause. It repeats only a call that had no effect.
func (s *stage) httpAt(url, method, path, body string) (answer []byte) {
	s.Helper()
	var status int
	s.await("a node to take "+method+" "+path, func() bool {
		status, answer = s.tryHTTP(url, method, path, body)
		var refusal struct{ Code wire.Code }
		_ = json.Unmarshal(answer, &refusal) // Most answers are no refusals.
		return refusal.Code != wire.CodeUnavailable && refusal.Code != wire.CodeOverloaded
	})
	if status >= http.StatusMultipleChoices {
		s.Fatalf("%s %s: %s", method, path, answer)
	}
	return answer
}

func (s *stage) tryHTTP(url, method, path, body string) (status int, answer []byte) {
	s.Helper()
	request, err := http.NewRequestWithContext(s.Context(), method, url+path, strings.NewReader(body))
	check(s.T, err)
	request.Header.Set("Authorization", "Bearer "+s.cluster.AdminToken)
	request.Header.Set(wire.HeaderProject, s.project)
	response, err := http.DefaultClient.Do(request)
	check(s.T, err)
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	check(s.T, err)
	return response.StatusCode, answer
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
	s.awaitWithin(patience, what, happened)
}

func (s *stage) awaitWithin(limit time.Duration, what string, happened func() bool) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), limit)
	defer cancel()
	check(s.T, harness.Await(ctx, func() error {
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

// fill pushes one payload many times, without the client under test.
func (s *stage) fill(subject string, count int, payload string) {
	s.Helper()
	one := fmt.Sprintf(`{"subject": %q, "payload": %s}`, s.subject(subject), payload)
	s.http(http.MethodPost, "/v1/queues", `{"messages": [`+strings.Repeat(one+",", count-1)+one+`]}`, nil)
}

// node is the URL at which clients reach a node, or the URL of the proxy in front of them all.
func (s *stage) node(index int) string { return cmp.Or(s.front, s.cluster.Nodes[index].URL) }

// An actor is one client in the driver. Its commands' subjects are put under the stage's project.
type actor struct {
	*stage
	name string
}

// connect makes a client of the given URLs, or of every node's.
func (s *stage) connect(urls ...string) *actor {
	s.Helper()
	if len(urls) == 0 {
		urls = slices.Compact([]string{s.node(0), s.node(1), s.node(2)})
	}
	return s.connectWith(command{URLs: urls})
}

func (s *stage) connectAsAdmin() *actor {
	s.Helper()
	return s.connectWith(command{URLs: []string{s.node(0)}, Token: s.cluster.AdminToken, Project: s.project})
}

func (s *stage) connectWith(options command) *actor {
	s.Helper()
	a := &actor{s, rand.Text()}
	options.Op = "connect"
	options.Token = cmp.Or(options.Token, s.token.Token)
	a.do(options)
	s.Cleanup(func() {
		a.do(command{Op: "proceed"})
		a.do(command{Op: "close"})
	})
	return a
}

// start sends a command and returns a function that waits for its answer.
func (a *actor) start(c command) func() report {
	a.Helper()
	c.Client = a.name
	if c.Subject != "" {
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
			found = event.Gap
			if found != nil {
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
