package scenarios

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/busq/busq/api/wire"
)

func subscriberHears(s *stage) {
	listener := s.connect(s.node(1))
	sender := s.connect(s.node(2))
	listener.do(command{Op: "subscribe", Subject: "line.*"})
	// A handler's failure does not end the subscription.
	want := []string{`"first"`}
	meta := map[string]string{"unit": "rpm"}
	sender.do(command{Op: "send", Subject: "line.fail", Payload: want[0], Meta: meta})
	for i := range 20 {
		want = append(want, strconv.Itoa(i))
		if s.unordered {
			listener.heard(i + 1)
		}
		s.equal("receivers", sender.do(command{Op: "send", Subject: "line.speed", Payload: strconv.Itoa(i)}).Count, 1)
	}
	heard := listener.heard(len(want))
	s.equal("payloads", payloads(heard), want)
	s.equal("the first", heard[0], message{Subject: s.subject("line.fail"), Payload: want[0], Meta: meta})

	sender.do(command{Op: "push", Subject: "line.job", Payload: `"pushed"`})
	s.equal("the copy of a push", listener.heard(len(want) + 1)[len(want)].Payload, `"pushed"`)
	listener.do(command{Op: "stop"})
	s.equal("receivers after closing", sender.do(command{Op: "send", Subject: "line.speed", Payload: `0`}).Count, 0)
}

func scopeConfines(s *stage) {
	otherProject := newStage(s.T, s.cluster, s.driver)
	otherProject.front = s.front
	otherProject.project = s.project // for its subjects; its token keeps the other project
	listener := otherProject.connect()
	sender := s.connect()
	listener.do(command{Op: "subscribe", Subject: "news"})
	s.equal("receivers in the project", sender.do(command{Op: "send", Subject: "news", Payload: `1`, Scope: "project"}).Count, 0)
	s.equal("receivers by default", sender.do(command{Op: "send", Subject: "news", Payload: `2`}).Count, 1)
	s.equal("payloads", payloads(listener.heard(1)), []string{`2`})
}

func groupShares(s *stage) {
	first := s.connect(s.node(0))
	second := s.connect(s.node(1))
	first.do(command{Op: "subscribe", Subject: "task", Group: "pool"})
	second.do(command{Op: "subscribe", Subject: "task", Group: "pool"})
	want := []string{`0`, `1`, `2`, `3`, `4`, `5`}
	for _, payload := range want {
		s.equal("receivers", first.do(command{Op: "send", Subject: "task", Payload: payload}).Count, 1)
	}
	s.await("all to be heard", func() bool { return len(first.heard(0))+len(second.heard(0)) >= len(want) })
	s.equal("payloads", slices.Sorted(slices.Values(payloads(slices.Concat(first.heard(0), second.heard(0))))), want)
}

// The timeouts are long, so an answer with the right code is one that did not wait for its timeout.
func askerLearnsFate(s *stage) {
	responder := s.connect(s.node(1))
	asker := s.connect(s.node(2))
	request := func(subject string) command {
		return command{Op: "request", Subject: subject, Payload: `[1]`, TimeoutMs: longWaitMs}
	}
	asker.refused(request("ask.echo"), wire.CodeNoReceiver, "no receiver is listening")
	responder.do(command{Op: "respond", Subject: "ask.*"})
	s.equal("the reply", asker.do(request("ask.echo")).Payload, `[1]`)
	asker.refused(request("ask.fail"), wire.CodeRejected, "boom")
	asker.refused(request("ask.silent"), wire.CodeNoReply, "")
	asker.refused(command{Op: "request", Subject: "ask.hold", Payload: `1`, TimeoutMs: 100}, wire.CodeTimeout, "")
}

func responderIsBusy(s *stage) {
	responder := s.connect()
	asker := s.connect()
	responder.do(command{Op: "respond", Subject: "ask.*", Concurrency: 1})
	held := asker.start(command{Op: "request", Subject: "ask.hold", Payload: `1`, TimeoutMs: longWaitMs})
	responder.heard(1)
	next := command{Op: "request", Subject: "ask.echo", Payload: `2`, TimeoutMs: longWaitMs}
	asker.refused(next, wire.CodeReceiverBusy, "busy")
	responder.do(command{Op: "proceed"})
	s.equal("the held reply", s.succeeded(held()).Payload, `1`)
	s.equal("the next reply", asker.do(next).Payload, `2`)
}

func hopsEndLoop(s *stage) {
	a := s.connect()
	a.do(command{Op: "subscribe", Subject: "loop.*"})
	a.do(command{Op: "send", Subject: "loop.bounce", Payload: `0`})
	a.heard(wire.MaxHops + 1)
	// Handlers run in turn, so one more bounce would be heard before the second of these.
	for i := range 2 {
		a.do(command{Op: "send", Subject: "loop.end", Payload: `0`})
		a.heard(wire.MaxHops + 2 + i)
	}
	var hops []int
	for _, m := range a.heard(0) {
		hops = append(hops, m.Hops)
	}
	s.equal("hops", hops, []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 0, 0})
}

func overflowIsReported(s *stage) {
	const batches = 11 // of 1,000, for a buffer of 10,000
	a := s.connect(s.node(0))
	a.do(command{Op: "subscribe", Subject: "flood.*"})
	a.do(command{Op: "send", Subject: "flood.hold", Payload: `0`})
	a.heard(1)
	one := fmt.Sprintf(`{"subject": %q, "payload": 0}`, s.subject("flood.more"))
	for range batches {
		s.http(http.MethodPost, "/v1/bus", `{"messages": [`+strings.Repeat(one+",", wire.MaxBatch-1)+one+`]}`, nil)
	}
	a.do(command{Op: "proceed"})
	s.equal("dropped", a.gap().Dropped, wire.MaxBatch)
}

func revocationEndsSubscription(s *stage) {
	a := s.connect()
	a.do(command{Op: "subscribe", Subject: "news"})
	s.http(http.MethodDelete, "/v1/tokens/"+s.token.ID, "", nil)
	a.refused(command{Op: "wait"}, wire.CodeUnauthorized, "")
}
