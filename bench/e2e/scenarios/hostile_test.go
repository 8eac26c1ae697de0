package scenarios

import (
	"flag"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/busq/busq/api/wire"
)

var stall = flag.Duration("stall", 4*time.Second, "the clients' stall timeout on a link that is slow or stops")

var hostileScenarios = []scenario{
	{"a push whose answer is lost is stored once", lostPushIsStoredOnce},
	{"a lock whose answer is lost hides nothing", lostLockHidesNothing},
	{"a take whose answer is lost is not repeated", lostTakeIsNotRepeated},
	{"a request whose answer is lost is not repeated", lostRequestIsNotRepeated},
	{"an answer cut at any byte is never taken for whole", cutAnswerIsNoticed},

	{"an answer that is still arriving is waited for", slowAnswerArrives},
	{"a body that is still leaving is waited for", slowUploadArrives},
	{"a distant cluster is not taken for a frozen one", distantClusterServes},
	{"an answer that stops is given up", stalledAnswerIsGivenUp},
	{"a body that stops is sent again", stalledUploadIsRepeated},
	{"a link that stops altogether is an error", stoppedLinkIsAnError},

	{"an answer in busq's place is never taken for busq's", foreignAnswerIsNoticed},
	{"workers and subscribers outlive answers in busq's place", foreignAnswersAreOutlived},
	{"a refusal is read although the body could not be written", earlyRefusalIsRead},
}

const (
	html = "text/html"
	page = "<html><body>Not today.</body></html>"
)

// foreignAnswers are what proxies, gateways and captive portals say.
var foreignAnswers = []fault{
	answerWith(http.StatusOK, html, page),
	answerWith(http.StatusOK, html, ""),
	answerWith(http.StatusOK, "application/json", `{"status": "ok"}`),
	answerWith(http.StatusNoContent, html, ""),
	answerWith(http.StatusFound, html, page),
	answerWith(http.StatusTemporaryRedirect, html, page),
	answerWith(http.StatusUnauthorized, "application/json", `{"code": "unauthorized", "detail": "sign in to the gateway"}`),
	answerWith(http.StatusNotFound, html, page),
	answerWith(http.StatusTooManyRequests, html, page),
	answerWith(http.StatusBadGateway, html, page),
}

func problem(code wire.Code, detail string) (status int, contentType, body string) {
	return code.Status(), wire.ProblemContentType, fmt.Sprintf(`{"status": %d, "code": %q, "detail": %q}`, code.Status(),
		code, detail)
}

func text(length int) string { return `"` + strings.Repeat("x", length) + `"` }

func (s *stage) connectImpatiently(urls ...string) *actor {
	s.Helper()
	return s.connectWith(command{URLs: urls, StallMs: int(stall.Milliseconds())})
}

func lostPushIsStoredOnce(s *stage) {
	l := s.link().plan(pushes, 1, loseAnswer)
	id := s.connect(l.url).do(command{Op: "push", Subject: "q", Payload: `1`}).ID
	s.equal("it was tried again", l.calls(pushes) > 1, true)
	stored := s.peek("q")
	s.equal("stored", len(stored), 1)
	s.equal("id", stored[0].ID, id)
}

func lostLockHidesNothing(s *stage) {
	l := s.link().plan(locks, 1, loseAnswer)
	s.fill("q", 1, `1`)
	s.equal("attempts", s.connect(l.url).one(command{Op: "lock", Subject: "q"}).Attempts, 1)
	s.equal("it was tried again", l.calls(locks) > 1, true)
}

func lostTakeIsNotRepeated(s *stage) {
	a := s.connect(s.link().plan(takes, 1, loseAnswer).url, s.cluster.Nodes[1].URL+"/")
	s.fill("q", 2, `1`)
	a.refused(command{Op: "take", Subject: "q"}, wire.CodeOutcomeUnknown, "")
	s.equal("left", len(s.peek("q")), 1)
}

func lostRequestIsNotRepeated(s *stage) {
	responder := s.connect()
	asker := s.connect(s.link().plan(`/request$`, 1, loseAnswer).url, s.cluster.Nodes[1].URL)
	responder.do(command{Op: "respond", Subject: "echo"})
	asker.refused(command{Op: "request", Subject: "echo", Payload: `1`}, wire.CodeOutcomeUnknown, "")
	asker.do(command{Op: "request", Subject: "echo", Payload: `2`})
	s.equal("requests handled", payloads(responder.heard(2)), []string{`1`, `2`})
}

func cutAnswerIsNoticed(s *stage) {
	l := s.link()
	a := s.connect(l.url)
	s.fill("q", wire.MaxBatch, `[12,"a"]`)
	for _, withLength := range []bool{true, false} {
		// The cut moves on by a byte at a time, until it no longer touches the answer.
		for length := 0; ; length++ {
			l.plan(takes, 1, cutAt(length, withLength))
			r := a.start(command{Op: "take", Subject: "q"})()
			if r.Error == nil {
				s.equal(fmt.Sprint("the take cut at ", length), payloads(r.Messages), []string{`[12,"a"]`})
				break
			}
			s.equal(fmt.Sprint("the error of a take cut at ", length), r.Error.Code, string(wire.CodeOutcomeUnknown))
		}
	}
}

// A link that is full holds up probes as well.
func slowAnswerArrives(s *stage) {
	s.fill("q", 100, text(1000))
	l := s.link().plan(takes, 1, slowAnswer(*stall*3/2)).plan(probes, always, hang)
	s.equal("taken", len(s.connectImpatiently(l.url).do(command{Op: "take", Subject: "q", Max: 100}).Messages), 100)
}

func slowUploadArrives(s *stage) {
	l := s.link().plan(pushes, always, slowUpload(*stall*3/2)).plan(probes, always, hang)
	s.connectImpatiently(l.url).do(command{Op: "push", Subject: "q", Payload: text(250_000)})
	s.equal("tries", l.calls(pushes), 1)
}

// Each answer takes longer than a client at first gives a node that it can move away from.
func distantClusterServes(s *stage) {
	far := delayed(3500 * time.Millisecond)
	a := s.connect(s.link().plan(``, always, far).url, s.link().plan(``, always, far).url)
	a.do(command{Op: "push", Subject: "q", Payload: `1`})
	s.equal("stored", len(s.peek("q")), 1)
}

func stalledAnswerIsGivenUp(s *stage) {
	s.fill("q", 2, `1`)
	a := s.connectImpatiently(s.link().plan(takes, 1, stallAnswer).plan(locks, 1, stallAnswer).url)
	// The wait is over once the answer has begun.
	locking := a.start(command{Op: "lock", Subject: "q", WaitMs: int(wire.MaxWait.Milliseconds())})
	a.refused(command{Op: "take", Subject: "q"}, wire.CodeOutcomeUnknown, "")
	s.equal("attempts", s.succeeded(locking()).Messages[0].Attempts, 1)
}

func stalledUploadIsRepeated(s *stage) {
	l := s.link().plan(pushes, 1, hang).plan(pushes, 1,
		answerWith(problem(wire.CodeInvalidRequest, "the body stalled after 0 bytes")))
	s.connectImpatiently(l.url).do(command{Op: "push", Subject: "q", Payload: text(8000)})
	s.equal("stored", len(s.peek("q")), 1)
}

func stoppedLinkIsAnError(s *stage) {
	a := s.connectWith(command{
		URLs: []string{s.link().plan(``, always, hang).url}, StallMs: int(stall.Milliseconds()), RetryForMs: 1,
	})
	waiting := a.start(command{Op: "lock", Subject: "q", WaitMs: int(wire.MaxWait.Milliseconds())})
	a.refused(command{Op: "push", Subject: "q", Payload: `1`}, wire.CodeOutcomeUnknown, "")
	s.equal("the waiting lock failed", waiting().Error != nil, true)
}

func foreignAnswerIsNoticed(s *stage) {
	l := s.link()
	a := s.connect(l.url)
	for i, answer := range foreignAnswers {
		l.plan(pushes, 1, answer).plan(locks, 1, answer).plan(`/delete$`, 1, answer)
		id := a.do(command{Op: "push", Subject: "q", Payload: strconv.Itoa(i)}).ID
		s.equal(fmt.Sprint("the message locked past answer ", i), a.one(command{Op: "lock", Subject: "q"}).ID, id)
		a.do(command{Op: "delete", ID: id})
		s.equal(fmt.Sprint("left after answer ", i), len(s.peek("q")), 0)
	}
	s.equal("redirects followed", l.calls(`/elsewhere`), 0)

	l.plan(takes, 1, answerWith(http.StatusOK, html, page))
	a.refused(command{Op: "take", Subject: "q"}, wire.CodeOutcomeUnknown, "busq")
}

func foreignAnswersAreOutlived(s *stage) {
	const polls = `^GET /v1/subscriptions/`
	type victim struct {
		link             *link
		worker, listener *actor
	}
	var victims []victim
	for i, answer := range foreignAnswers {
		// With no time to retry, it is the worker itself that must go on.
		l := s.link().plan(locks, 2, answer).plan(polls, always, answer)
		v := victim{
			l, s.connectWith(command{URLs: []string{l.url}, RetryForMs: 1}),
			s.connectWith(command{URLs: []string{l.url}, RetryForMs: 1}),
		}
		v.worker.do(command{Op: "work", Subject: fmt.Sprint("jobs", i)})
		v.listener.do(command{Op: "subscribe", Subject: "news"})
		l.plan(`^POST /v1/subscriptions$`, 1, answer)
		s.fill(fmt.Sprint("jobs", i), 1, `1`)
		victims = append(victims, v)
	}
	for _, v := range victims {
		v.worker.heard(1)
		v.listener.gap()
		v.link.heal()
	}
	sender := s.connect()
	for _, v := range victims {
		s.await("a send to be heard", func() bool {
			sender.do(command{Op: "send", Subject: "news", Payload: `1`})
			return len(v.listener.heard(0)) > 0
		})
	}
}

func earlyRefusalIsRead(s *stage) {
	large := command{Op: "push", Subject: "q", Payload: text(6 << 20)}
	refusing := func(m fault) *actor {
		return s.connectWith(command{URLs: []string{s.link().plan(pushes, always, m).url}, RetryForMs: 1})
	}
	refusing(refuseUnread(http.StatusRequestEntityTooLarge, html, page)).refused(large, wire.CodeTooLarge, "proxy")
	refusing(refuseUnread(problem(wire.CodeForbidden, "not this subject"))).refused(large, wire.CodeForbidden, "not this subject")
	s.connect().refused(command{Op: "push", Subject: "q", Payload: text(wire.MaxBodyBytes)}, wire.CodeTooLarge, "")
}
