package scenarios

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/busq/busq/api/wire"
)

const (
	watches = `/watch$`
	extends = `/extend$`
)

var lifeScenarios = []scenario{
	{name: "a cancelled handler that fails is cancelled", play: cancelledHandlerFails},
	{name: "a cancelled handler that succeeds is done", play: cancelledHandlerSucceeds},
	{name: "a handler learns that its lock is lost", play: handlerLearnsOfLostLock},
	{name: "a handler is stopped at max_run", play: handlerIsStoppedAtMaxRun},
	{name: "a handler that ignores a cancel loses its lock, and its worker ends", play: ignoringHandlerLosesItsLock},
	{name: "a handler that ignores a cancel keeps its slot", play: ignoringHandlerKeepsItsSlot},
	{name: "a handler that answers for itself is not told that it lost its lock", play: ownReplyIsNoLoss},
	{name: "progress is sent seldom, and the next attempt resumes from it", play: progressIsResumed},
	{name: "one watch covers all of a worker's jobs", play: oneWatchCoversAllJobs},
	{name: "a message's own retry delay is left as it is", play: ownRetryDelayWins},
	{name: "a status is followed to its result", play: statusIsFollowed},
	{name: "a cancelled request tells its asker", play: cancelledRequestTellsItsAsker},
	{name: "a parent runs after its children", play: parentRunsAfterChildren},
	{name: "a refused parent fails only its own push", play: refusedParentFailsOnlyItsPush},
}

// told waits until the handler of a message has been told to stop, and returns the cause.
func (a *actor) told(id string) (cause string) {
	a.Helper()
	a.await("the handler to be told", func() bool {
		events := a.driver.eventsOf(a.name)
		i := slices.IndexFunc(events, func(event report) bool { return event.Told != nil && event.Told.ID == id })
		if i >= 0 {
			cause = events[i].Told.Cause
		}
		return i >= 0
	})
	return cause
}

// awaitState waits until a message is in a state, without the client under test.
func (s *stage) awaitState(id string, state wire.State) (status wire.Status) {
	s.Helper()
	s.await("the state "+string(state), func() bool {
		status = wire.Status{}
		s.http(http.MethodGet, "/v1/messages/"+id+"/status", "", &status)
		return status.State == state
	})
	return status
}

// startJob pushes one job, and returns once a new worker's handler has it.
func startJob(s *stage, push, work command) (worker *actor, id string) {
	s.Helper()
	worker = s.connect()
	push.Op = "push"
	push.Payload = `1`
	id = worker.do(push).ID
	work.Op = "work"
	work.Subject = "jobs.*"
	worker.do(work)
	worker.heard(1)
	return worker, id
}

func cancelledHandlerFails(s *stage) {
	worker, id := startJob(s, command{Subject: "jobs.heed"}, command{})
	s.equal("the state at the cancel", worker.do(command{Op: "cancel", ID: id}).Status.State, wire.StateLocked)
	s.equal("the cause", worker.told(id), "cancelled")
	s.awaitState(id, wire.StateCancelled)
	s.equal("runs", len(worker.heard(1)), 1)
}

func cancelledHandlerSucceeds(s *stage) {
	worker, id := startJob(s, command{Subject: "jobs.finish"}, command{})
	worker.do(command{Op: "cancel", ID: id})
	s.equal("the cause", worker.told(id), "cancelled")
	s.awaitState(id, wire.StateDone)
}

func handlerLearnsOfLostLock(s *stage) {
	// This lease is not renewed during the scenario, so only a watch can tell of the loss.
	worker, id := startJob(s, command{Subject: "jobs.heed"}, command{LeaseMs: int(time.Hour.Milliseconds())})
	s.http(http.MethodDelete, "/v1/queues/"+s.subject("jobs.heed")+"/messages/"+id+"?force=true", "", nil)
	s.equal("the cause", worker.told(id), "lost")
}

func handlerIsStoppedAtMaxRun(s *stage) {
	startedAt := time.Now()
	worker, id := startJob(s, command{Subject: "jobs.heed", MaxRunMs: 2000, MaxAttempts: 1}, command{})
	s.equal("the cause", worker.told(id), "maxRun")
	s.equal("it had its time", time.Since(startedAt) > 1900*time.Millisecond, true)
	s.equal("the reason", s.awaitState(id, wire.StateDead).Reason, "max_run exceeded")
}

func ignoringHandlerLosesItsLock(s *stage) {
	worker, id := startJob(s, command{Subject: "jobs.ignore"}, command{GraceMs: 100})
	worker.do(command{Op: "cancel", ID: id})
	s.awaitState(id, wire.StateCancelled)
	s.equal("the worker ended with an error", worker.start(command{Op: "wait"})().Error != nil, true)
}

func ignoringHandlerKeepsItsSlot(s *stage) {
	const grace = 100 * time.Millisecond
	worker, hung := startJob(s, command{Subject: "jobs.ignore"}, command{Concurrency: 2, GraceMs: int(grace.Milliseconds())})
	worker.do(command{Op: "cancel", ID: hung})
	s.awaitState(hung, wire.StateCancelled)
	s.fill("jobs.hold", 2, `2`)
	worker.heard(2)
	// This is long enough for the handler to count as stuck. It has only half of the slots, so the worker goes on.
	time.Sleep(8 * grace)
	s.equal("runs beside the hung handler", len(worker.heard(2)), 2)
	worker.do(command{Op: "proceed"})
	worker.heard(3)
}

func ownReplyIsNoLoss(s *stage) {
	worker := s.connect()
	id := worker.do(command{Op: "ask", Subject: "jobs.answer", Payload: `7`}).ID
	worker.do(command{Op: "work", Subject: "jobs.*"})
	s.equal("the cause", worker.told(id), "none")
	s.equal("the result", string(s.awaitState(id, wire.StateDone).Result), `7`)
}

func progressIsResumed(s *stage) {
	l := s.link()
	worker := s.connect(l.url)
	id := worker.do(command{Op: "push", Subject: "jobs.resume", Payload: `1`}).ID
	worker.do(command{Op: "work", Subject: "jobs.*"})
	attempts := worker.heard(2)
	s.equal("the progress of each attempt", []string{attempts[0].LastProgress, attempts[1].LastProgress}, []string{"", "1000"})
	s.awaitState(id, wire.StateDone)
	if calls := l.calls(extends); calls > 10 {
		s.Fatalf("1,000 values took %d calls", calls)
	}
}

func oneWatchCoversAllJobs(s *stage) {
	const jobs = 200
	l := s.link()
	s.fill("jobs.heed", jobs, `1`)
	worker := s.connect(l.url)
	worker.do(command{Op: "work", Subject: "jobs.*", Concurrency: jobs, DrainMs: 1})
	running := worker.heard(jobs)
	for _, m := range []message{running[0], running[jobs-1]} {
		worker.do(command{Op: "cancel", ID: m.ID})
		s.equal("the cause", worker.told(m.ID), "cancelled")
	}
	if calls := l.calls(watches); calls > jobs/5 {
		s.Fatalf("%d jobs took %d watches", jobs, calls)
	}
}

func ownRetryDelayWins(s *stage) {
	worker, id := startJob(s, command{Subject: "jobs.fail", RetryDelayMs: 1, MaxAttempts: 12}, command{})
	// The worker's own delays would add up to four minutes.
	s.equal("attempts", s.awaitState(id, wire.StateDead).Attempts, 12)
	s.equal("runs", len(worker.heard(12)), 12)
}

func statusIsFollowed(s *stage) {
	a := s.connect()
	id := a.do(command{Op: "ask", Subject: "export", Payload: `1`}).ID
	first := a.do(command{Op: "status", ID: id}).Status
	s.equal("the first state", first.State, wire.StateReady)
	following := a.start(command{Op: "follow", ID: id})
	waiting := a.start(command{Op: "status", ID: id, After: first.Cursor, WaitMs: 20_000})
	a.one(command{Op: "lock", Subject: "export"})
	locked := s.succeeded(waiting()).Status
	s.equal("the state and attempts", fmt.Sprint(locked.State, " ", locked.Attempts), "locked 1")
	a.do(command{Op: "reply", ID: id, Payload: `12345678901234567890`})
	last := s.succeeded(following()).Status
	s.equal("the state and result", fmt.Sprint(last.State, " ", last.Result), "done 12345678901234567890")
	a.refused(command{Op: "status", ID: strings.Repeat("f", len(id))}, wire.CodeNotFound, "")
}

func cancelledRequestTellsItsAsker(s *stage) {
	a := s.connect()
	id := a.do(command{Op: "ask", Subject: "export", Payload: `1`}).ID
	for range 2 {
		s.equal("the state", a.do(command{Op: "cancel", ID: id}).Status.State, wire.StateCancelled)
	}
	a.refused(command{Op: "answer", ID: id}, wire.CodeCancelled, "")
}

func parentRunsAfterChildren(s *stage) {
	a := s.connect()
	ids := a.do(command{Op: "pushBatch", Drafts: []command{
		{Subject: s.subject("publish"), Payload: `"video"`, Children: 2},
		{Subject: s.subject("transcode"), Payload: `360`, Parent: 0},
	}}).IDs
	parent := ids[0]
	a.do(command{Op: "push", Subject: "transcode", Payload: `720`, Parent: parent})
	s.equal("the children", payloads(a.do(command{Op: "children", ID: parent}).Messages), []string{`360`, `720`})

	children := a.do(command{Op: "lock", Subject: "transcode", Max: 2}).Messages
	s.equal("a child's parent", children[0].Parent, parent)
	a.do(command{Op: "delete", ID: children[0].ID})
	s.equal("the counts", a.do(command{Op: "status", ID: parent}).Status.Children, &wire.ChildCounts{Total: 2, Done: 1})
	s.equal("parents that ran early", len(a.do(command{Op: "lock", Subject: "publish"}).Messages), 0)
	a.do(command{Op: "release", ID: children[1].ID, Dead: true})
	published := a.one(command{Op: "lock", Subject: "publish", WaitMs: 20_000})
	s.equal("the counts at the end", published.Children, &wire.ChildCounts{Total: 2, Done: 1, Failed: 1})
}

func refusedParentFailsOnlyItsPush(s *stage) {
	const children = 20
	a := s.connect()
	waiting := a.do(command{Op: "push", Subject: "parents", Payload: `1`, Children: children}).ID
	plain := a.do(command{Op: "push", Subject: "parents", Payload: `2`}).ID
	var pushes []func() report
	for range children {
		pushes = append(pushes, a.start(command{Op: "push", Subject: "rows", Payload: `1`, Parent: waiting}))
	}
	a.refused(command{Op: "push", Subject: "rows", Payload: `1`, Parent: plain}, wire.CodeParentNotWaiting, "")
	for _, pushed := range pushes {
		s.succeeded(pushed())
	}
	s.equal("the counts", a.do(command{Op: "status", ID: waiting}).Status.Children, &wire.ChildCounts{Total: children})
}
