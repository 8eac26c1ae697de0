package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness/rest"
)

func pushTo(queue string) rest.Request { return rest.Post("/v1/queues/"+queue+"/messages", 0) }

// wantNoAnswer checks that a node does not acknowledge a push within a time.
func (r *rig) wantNoAnswer(n *node, within time.Duration) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.ctx, within)
	defer cancel()
	if err := r.api.Do(ctx, n.url, pushTo("refused"), nil); !rest.NotApplied(err) && !rest.Unknown(err) {
		r.t.Fatalf("%s has no majority, and answered a push with %v", n.id, err)
	}
}

func TestAnEmptiedNodeDoesNotOutvoteTheTruth(t *testing.T) {
	r := startThree(t, processes)
	knows := r.nodes[0]
	emptied := r.nodes[1]
	missed := r.nodes[2]
	missed.Kill()
	ids := r.push("q", 1, client.Draft{})
	knows.Kill()
	r.must(emptied.Empty())
	r.must(restart(emptied, missed))
	r.await(func() error {
		return errors.Join(r.probe(r.ctx, emptied, "/healthz", nil), r.probe(r.ctx, missed, "/healthz", nil))
	})
	r.wantNoAnswer(missed, time.Minute) // The node holds the call through several elections, and then refuses it.
	r.recover()
	r.wantIDs("q", ids, emptied)
}

func TestALeaderThatIsCutOffAcknowledgesNothing(t *testing.T) {
	r := startThree(t, processes)
	run := r.newFaultRun()
	r.must(run.round(r.ctx, func(ctx context.Context) error {
		for _, cut := range slices.Repeat([]fault{isolate, mute}, 3) {
			old := r.leader()
			heal := r.inject(cut, old)
			r.wantNoAnswer(old, time.Second)
			r.retry(pushTo("majority"), nil, r.leaderOf(r.others(old)))
			heal()
			r.must(r.awaitWhole(ctx))
		}
		return nil
	}))
	r.must(run.finish(r.ctx))
}

func TestALeaderWhoseDiskHangsGivesWay(t *testing.T) {
	r := startThree(t, simulated)
	r.push("q", 10, client.Draft{})
	held := r.lock("q", client.LockOptions{Max: 10})
	old := r.leader()
	heal := r.inject(hangSyncs, old)
	hung := time.Now()
	r.wantNoAnswer(old, time.Second)
	next := r.leaderOf(r.others(old))
	if took := time.Since(hung); took > 10*time.Second {
		t.Errorf("another node led only after %v", took)
	}
	r.retry(pushTo("meanwhile"), nil, next)
	heal()
	r.recover()
	r.wantCounts("q", wire.Counts{Locked: 10})
	r.must(r.client.Delete(r.ctx, receipts(held)...))
}

func TestAPausedLeaderDoesNotWakeIntoThePast(t *testing.T) {
	r := startThree(t, processes)
	for round := range 3 {
		queue := fmt.Sprint("q", round)
		gone := r.push(queue, 1, client.Draft{})
		old := r.leader()
		wake := r.inject(pause, old)
		next := r.leaderOf(r.others(old))
		r.retry(rest.Delete("/v1/queues/"+queue+"/messages/"+gone[0]), nil, next)
		var fresh wire.Pushed
		r.retry(pushTo(queue), &fresh, next)

		// The old leader wakes cut off, so that nobody tells it of its successor, with reads waiting at its port.
		heal := r.inject(isolate, old)
		var reads sync.WaitGroup
		for range 4 {
			reads.Go(func() {
				var page wire.MessagePage
				err := r.probe(r.ctx, old, "/v1/queues/"+queue+"/messages", &page)
				if err == nil && (len(page.Messages) != 1 || page.Messages[0].ID != fresh.ID) {
					t.Errorf("%s woke and showed %+v", old.id, page.Messages)
				}
			})
		}
		wake()
		reads.Wait()
		heal()
		r.wantIDs(queue, []string{fresh.ID}, old)
		r.recover()
	}
}

func TestALockThatItsRepeatReplacesProvesItsEmptyAnswer(t *testing.T) {
	r := startThree(t, processes)
	ctx, leave := context.WithCancel(r.ctx)
	var calls sync.WaitGroup
	defer calls.Wait()
	defer leave()
	leader := r.leader()
	lock := func() <-chan error {
		request := rest.Post("/v1/queues/q/lock?wait=60s", nil)
		answered := make(chan error, 1)
		request.Key = "same"
		calls.Go(func() { answered <- r.api.Do(ctx, leader.url, request, nil) })
		return answered
	}
	first := lock()
	r.awaitMetric(leader, "busq_waiting_locks", 1)
	second := lock()
	r.must(<-first)

	// For all that the leader now knows, another has taken its place and has messages.
	defer r.inject(isolate, leader)()
	lock()
	if err := <-second; !rest.NotApplied(err) && !rest.Unknown(err) {
		t.Fatalf("with no majority, the replaced lock ended with %v", err)
	}
}

func TestAPushRetriedThroughAFailoverIsStoredOnce(t *testing.T) {
	r := startThree(t, processes)
	push := pushTo("q")
	push.Key = "once"
	// The push reaches the followers, but their answers do not reach the leader, which then dies.
	old := r.leader()
	heal := r.inject(deafen, old)
	ctx, cancel := context.WithTimeout(r.ctx, 200*time.Millisecond)
	defer cancel()
	if err := r.api.Do(ctx, old.url, push, nil); err == nil {
		t.Fatal("a leader that hears nobody acknowledged a push")
	}
	old.Kill()
	heal()

	var first, again wire.Pushed
	r.retry(push, &first)
	r.wantIDs("q", []string{first.ID})
	r.must(r.client.Delete(r.ctx, receipts(r.lock("q", client.LockOptions{}))...))
	r.killAll()
	r.recover()
	r.retry(push, &again)
	if again.ID != first.ID {
		t.Errorf("the push gave %s, and then %s", first.ID, again.ID)
	}
	r.wantIDs("q", nil)
}

func TestARollingRestartShowsAClientNoError(t *testing.T) {
	r := startThree(t, processes)
	busy, stop := context.WithCancel(r.ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop()
	for worker := range 4 {
		workers.Go(func() {
			for queue := fmt.Sprint("q", worker); busy.Err() == nil; {
				if err := r.pushLockDelete(queue); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	for _, n := range slices.Concat(r.members(), []*node{r.leader()}) {
		r.must(n.process().Terminate(r.ctx))
		r.must(n.Start())
		r.must(n.process().WaitReady(r.ctx))
	}
	r.recover()
}

func (r *rig) pushLockDelete(queue string) error {
	id, err := r.client.Push(r.ctx, queue, 0, client.PushOptions{})
	if err != nil {
		return err
	}
	locked, err := r.client.Lock(r.ctx, queue, client.LockOptions{Max: 2})
	if err != nil || len(locked) != 1 || locked[0].ID != id {
		return errors.Join(err, fmt.Errorf("pushed %s and locked %+v", id, locked))
	}
	return r.client.Delete(r.ctx, locked[0].Receipt)
}
