package scenarios

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/busq/busq/api/wire"
)

var mergedScenarios = []scenario{
	{"a refusal fails only its own push", refusalFailsOnlyItsOwnPush},
	{"a refusal fails only its own send", refusalFailsOnlyItsOwnSend},
	{"merged pushes whose answer is lost are stored once", lostMergedPushesAreStoredOnce},
	{"merged pushes keep each task's order", mergedPushesKeepOrder},
}

const sends = `^POST /v1/bus`

// holdUntil passes a call on once the channel is closed.
func holdUntil(through <-chan struct{}) fault {
	return func(l *link, w http.ResponseWriter, r *http.Request) {
		select {
		case <-through:
			passOn(l, w, r)
		case <-l.ended:
		}
	}
}

// mergeBehindFirst holds the first command's call on the link while the others start, so that they share the next call,
// which meets the fault. It returns every command's answer.
func mergeBehindFirst(s *stage, route string, second fault, commands []command) (*link, []report) {
	through := make(chan struct{})
	l := s.link().plan(route, 1, holdUntil(through)).plan(route, 1, second)
	a := s.connect(l.url)
	waits := []func() report{a.start(commands[0])}
	s.await("the first call", func() bool { return l.calls(route) == 1 })
	for _, c := range commands[1:] {
		waits = append(waits, a.start(c))
	}
	// A client does not show that a call is waiting. By the end of this later call, the others have had time to start.
	a.do(command{Op: "take", Subject: "empty", WaitMs: 300})
	s.equal("calls while the first was held", l.calls(route), 1)
	close(through)
	var reports []report
	for _, wait := range waits {
		reports = append(reports, wait())
	}
	return l, reports
}

func numbered(op string, count int) (commands []command) {
	for i := range count {
		commands = append(commands, command{Op: op, Subject: "q", Payload: strconv.Itoa(i)})
	}
	return commands
}

// storedByID returns the payloads that a queue holds.
func (s *stage) storedByID(subject string) map[string]string {
	stored := map[string]string{}
	for _, m := range s.peek(subject) {
		stored[m.ID] = string(m.Payload)
	}
	return stored
}

func refusalFailsOnlyItsOwnPush(s *stage) {
	s.http(http.MethodPut, "/v1/policies/"+s.subject("full"), `{"max_messages": 1}`, nil)
	s.fill("full", 1, `0`)
	const refused = 4
	commands := numbered("push", 10)
	commands[refused].Subject = "full"
	_, reports := mergeBehindFirst(s, pushes, passOn, commands)
	acknowledged := map[string]string{}
	for i, r := range reports {
		if i == refused {
			s.equal("the push to the full queue failed", r.Error != nil && r.Error.Code == string(wire.CodeQueueFull), true)
		} else {
			acknowledged[s.succeeded(r).ID] = commands[i].Payload
		}
	}
	s.equal("stored", s.storedByID("q"), acknowledged)
}

func refusalFailsOnlyItsOwnSend(s *stage) {
	listener := s.connect()
	listener.do(command{Op: "subscribe", Subject: "q"})
	issue := fmt.Sprintf(`{"name": "sender", "role": "service", "project": %q, "send": [%q]}`, s.project, s.subject("q"))
	s.http(http.MethodPost, "/v1/tokens", issue, &s.token)
	const refused = 2
	commands := numbered("send", 5)
	commands[refused].Subject = "other"
	_, reports := mergeBehindFirst(s, sends, passOn, commands)
	for i, r := range reports {
		if i == refused {
			s.equal("the forbidden send failed", r.Error != nil && r.Error.Code == string(wire.CodeForbidden), true)
		} else {
			s.equal("receivers", s.succeeded(r).Count, 1)
		}
	}
	s.equal("heard", slices.Sorted(slices.Values(payloads(listener.heard(4)))), []string{`0`, `1`, `3`, `4`})
}

func lostMergedPushesAreStoredOnce(s *stage) {
	commands := numbered("push", 20)
	l, reports := mergeBehindFirst(s, pushes, loseAnswer, commands)
	acknowledged := map[string]string{}
	for i, r := range reports {
		acknowledged[s.succeeded(r).ID] = commands[i].Payload
	}
	s.equal("stored", s.storedByID("q"), acknowledged)
	s.equal("pushes shared calls", l.calls(pushes) < len(commands), true)
}

// Each task waits for one push before it makes the next, while the link loses some answers.
func mergedPushesKeepOrder(s *stage) {
	const pushesPerTask = 10
	l := s.link().plan(pushes, 2, delayed(50*time.Millisecond)).plan(pushes, 2, loseAnswer)
	a := s.connect(l.url)
	tasks := []string{"a", "b", "c", "d", "e"}
	waits := make([]func() report, len(tasks))
	var want []string
	for i := range pushesPerTask {
		want = append(want, strconv.Itoa(i))
		for t, task := range tasks {
			if i > 0 {
				s.succeeded(waits[t]())
			}
			waits[t] = a.start(command{Op: "push", Subject: "q", Payload: want[i], Meta: map[string]string{"task": task}})
		}
	}
	for _, wait := range waits {
		s.succeeded(wait())
	}
	got := map[string][]string{}
	for _, m := range a.do(command{Op: "take", Subject: "q", Max: wire.MaxBatch}).Messages {
		got[m.Meta["task"]] = append(got[m.Meta["task"]], m.Payload)
	}
	for _, task := range tasks {
		s.equal("the pushes of task "+task, got[task], want)
	}
}
