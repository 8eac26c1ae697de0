package queue

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue/dispatch"
	"github.com/busq/busq/queue/room"
	"github.com/busq/busq/queue/state"
)

func TestQueriesTravelInTheFieldsThatTheLastReleaseReads(t *testing.T) {
	caller := Caller{Project: "plant", TokenID: "id"}
	travels(t, ListQuery{Caller: caller, Pattern: "a.*", Holding: state.Dead, After: "a.b", Max: 3},
		forwardedQuery{Caller: caller, Subject: "a.*", Holding: state.Dead, After: "a.b", Max: 3})
	travels(t, PeekQuery{Caller: caller, Subject: "a", States: state.Dead, Entity: "e", After: "id", Max: 3},
		forwardedQuery{Caller: caller, Subject: "a", States: state.Dead, Entity: "e", After: "id", Max: 3})
	travels(t, feedQuery{Caller: caller, Pattern: "a.*", After: "7", Since: 9, Max: 3},
		forwardedQuery{Caller: caller, Subject: "a.*", After: "7", Since: 9, Max: 3})
	travels(t, declarationsQuery{Caller: caller, Prefix: "a", DeadLetterQueue: "dead"},
		forwardedQuery{Caller: caller, Subject: "a", ID: "dead"})
	travels(t, consumersQuery{Caller: caller, Pattern: "a.*"}, forwardedQuery{Caller: caller, Subject: "a.*"})
	travels(t, scheduleQuery{Caller: caller, Name: "nightly"}, forwardedQuery{Caller: caller, ID: "nightly"})
	travels(t, caller, forwardedQuery{Caller: caller})
}

func travels[Query any](t *testing.T, q Query, want forwardedQuery) {
	t.Helper()
	layout := layoutOf[Query]()
	expect(t, "sent", fmt.Sprintf("%+v", layout.toForwarded(q)), fmt.Sprintf("%+v", want))
	expect(t, "received", fmt.Sprintf("%+v", layout.fromForwarded(want)), fmt.Sprintf("%+v", q))
}

// stopCatchingUp puts a dispatcher in place that takes jobs and never commits any, like one that is very far behind.
func (r *rig) stopCatchingUp() {
	ctx, stop := context.WithCancel(r.t.Context())
	stalled := dispatch.New()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		stalled.Run(ctx, idleLog{leader: leader{Service: r.Service}})
	}()
	r.t.Cleanup(func() {
		stop()
		<-ended
	})
	r.dispatcher.Store(stalled)
}

// An idleLog answers every command with "again", so that no sweep ever ends.
type idleLog struct{ leader }

func (l idleLog) Commit(commands [][]byte) (results []*state.Result, err error) {
	_, err = l.node.Barrier(context.Background())
	for range commands {
		results = append(results, &state.Result{Again: true})
	}
	return results, err
}

func TestAReadIsAnsweredThoughItsQueueNeverCatchesUp(t *testing.T) {
	r := newRig(t)
	delayed := drafts("jobs", 1)
	delayed[0].Delay = time.Minute
	id := r.push(delayed)[0]
	r.stopCatchingUp()
	// The reading looks at the queue as it will be once the delay is overdue, so it always finds the queue behind.
	late := func(v *state.View, q PeekQuery) (page state.Page, refusal *problem.Refusal) {
		r.view(q.Project, r.node.Now()+2*time.Minute.Milliseconds(), func(later *state.View) {
			page, refusal = readPage(later, q)
			v.Behind = later.Behind
		})
		return page, refusal
	}
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	q := PeekQuery{Caller: r.admin, Subject: "jobs", States: state.AnyState, Max: 1}
	page := must(serveQuery(r.Service, late, scanning)(ctx, q, 0))(t)
	expect(t, "the message", page.Messages[0].ID, id)
}

func TestLargeAnswersHoldMemoryUntilTheyAreDelivered(t *testing.T) {
	r := newRig(t)
	messages := drafts("jobs", 200)
	for i := 1; i < len(messages); i++ {
		messages[i].Subject = fmt.Sprint("q.", i)
	}
	id := r.push(messages)[0]
	for range 40 {
		release := SettleCall{Caller: r.admin, Verb: state.Release, Receipts: receiptsOf(r.lock("jobs", 1))}
		release.Reason = strings.Repeat("x", MaxReasonBytes)
		release.Delay = new(time.Duration(0))
		must(r.Settle(t.Context(), release))(t)
	}
	for i := range 20 {
		binding := state.Binding{Subject: fmt.Sprint("copy.", i)}
		for n := range 64 {
			binding.From = append(binding.From, fmt.Sprint("a.long.subject.number.", n))
		}
		must(r.SetBinding(t.Context(), r.admin, binding))(t)
	}
	for name, read := range map[string]func(context.Context) error{
		"history": func(ctx context.Context) error { return second(r.History(ctx, r.admin, id)) },
		"list": func(ctx context.Context) error {
			return second(r.List(ctx, ListQuery{Caller: r.admin, Pattern: ">", Max: 1000}))
		},
		"bindings": func(ctx context.Context) error { return second(r.Bindings(ctx, r.admin, "", 1000)) },
	} {
		freed := make(chan struct{}, 8)
		budget := room.New(answerMemoryBytes, func() { freed <- struct{}{} })
		r.answers.byNode.Store("", budget)
		ctx, delivered := context.WithCancel(t.Context())
		expect(t, name, read(Answering(ctx)), nil)
		expect(t, name+" holds memory", budget.Used() > room.SmallBytes, true)
		delivered()
		for budget.Used() > 0 {
			<-freed
		}
	}
}

func TestAHistoryWaitsForItsTurnLikeAnyScan(t *testing.T) {
	r := newRig(t)
	id := r.push(drafts("jobs", 1))[0]
	err := r.scanTurns.run(t.Context(), r.admin.Project, "jobs", func() {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		expect(t, "a history during another scan", second(r.History(ctx, r.admin, id)), context.DeadlineExceeded)
		expect(t, "a count", r.count("jobs").Ready, 1)
	})
	expect(t, "the scan", err, nil)
}

func TestManyScansOfOneKindHoldUpAnotherByOneScan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns := newScanTurns()
		const scanTime = time.Second
		waited := func(target string) time.Duration {
			began := time.Now()
			expect(t, "the scan", turns.run(t.Context(), "plant", target, func() { time.Sleep(scanTime) }), nil)
			return time.Since(began) - scanTime
		}
		var crowd sync.WaitGroup
		for range 100 {
			crowd.Go(func() { waited("crowded") })
		}
		synctest.Wait()
		// Targets share turns by hash, so one of these may share the crowd's.
		expect(t, "the wait", min(waited("a"), waited("b"), waited("c")) <= scanTime, true)
		crowd.Wait()
	})
}

func TestAListOfManyQueuesIsWholeAndItsLaterPagesReuseItsTotals(t *testing.T) {
	r := newRig(t)
	const queues = 10_000
	for batch := range queues / 1000 {
		messages := drafts("", 1000)
		for i := range messages {
			messages[i].Subject = fmt.Sprintf("q.%d%03d", batch, i)
		}
		r.push(messages)
	}
	q := ListQuery{Caller: r.admin, Pattern: "q.*", Max: 2}
	first := must(r.List(t.Context(), q))(t)
	expect(t, "the first page", fmt.Sprint(first.Next, " ", first.Totals.Ready), "q.0001 10000")
	r.push(drafts("q.9999", 1))
	q.After = "q.9997"
	last := must(r.List(t.Context(), q))(t)
	expect(t, "the last page", fmt.Sprintf("%d %q %d", last.Queues[1].Ready, last.Next, last.Totals.Ready), `2 "" 10000`)
}
