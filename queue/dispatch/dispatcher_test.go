package dispatch

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/busq/busq/queue/room"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

// A bubbleLog is a rig's state behind a log whose entries take commitTime on synctest's clock.
type bubbleLog struct {
	*rig
	failures chan error
}

const commitTime = 10 * time.Millisecond

func (*bubbleLog) Now() int64              { return time.Now().UnixMilli() }
func (*bubbleLog) Applied([]*state.Result) {}

func (l *bubbleLog) Commit(commands [][]byte) ([]*state.Result, error) {
	l.now = l.Now()
	time.Sleep(commitTime)
	if len(l.failures) > 0 {
		return nil, <-l.failures
	}
	return l.rig.Commit(commands)
}

type bubble struct {
	*Dispatcher
	*bubbleLog
	t       *testing.T
	endTerm func()
}

func inBubble(t *testing.T, test func(*testing.T, *bubble)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bubble{Dispatcher: New(), bubbleLog: &bubbleLog{rig: newRig(t), failures: make(chan error, 1)}, t: t}
		b.memory = room.New(memoryBytes, b.MemoryFreed)
		term, end := context.WithCancel(t.Context())
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			b.Run(term, b.bubbleLog)
		}()
		b.endTerm = func() { end(); <-ended }
		defer b.endTerm()
		test(t, b)
	})
}

// serve starts a consumer, and returns what tells how it ended and after how long.
func (b *bubble) serve(ctx context.Context, first *Job, pattern string, wait time.Duration) func() string {
	c := b.consumer(pattern, 1)
	started := time.Now()
	outcome := make(chan string, 1)
	go func() {
		if err := b.Serve(ctx, first, c, wait); err != nil {
			outcome <- fmt.Sprint(err, " after ", time.Since(started))
		} else {
			outcome <- fmt.Sprint(told(c), " after ", time.Since(started))
		}
	}()
	synctest.Wait()
	return func() string { return <-outcome }
}

func (b *bubble) commit(command state.Command) error {
	return b.Do(b.t.Context(), b.newJob(command))
}

func TestCallsEndOnTime(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bubble) {
		ctx := t.Context()
		expect(t, "no wait", b.serve(ctx, nil, "jobs", 0)(), "empty after 10ms")
		expect(t, "a wait", b.serve(ctx, nil, "jobs", time.Second)(), "empty after 1.01s")
		expect(t, "after a delete", b.serve(ctx, b.newJob(b.deletion(nil)), "jobs", time.Second)(), "empty after 1.01s")

		waiting := b.serve(ctx, nil, "jobs", time.Minute)
		expect(t, "push", b.commit(messages("jobs", 1, 1)), nil)
		expect(t, "one commit", waiting(), "jobs after 10ms")

		waiting = b.serve(ctx, nil, "jobs", time.Minute)
		expect(t, "push", b.commit(singly(messages("jobs", 1, 1), 3*time.Second)), nil)
		expect(t, "a delay", waiting(), "jobs after 3.02s")

		impatient, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		expect(t, "a caller who hangs up", b.serve(impatient, nil, "jobs", time.Minute)(), "context deadline exceeded after 1s")
	})
}

func TestACallWithNoMemoryWaitsAndIsThenRefusedWithNothingChanged(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bubble) {
		expect(t, "push", b.commit(messages("big", 1, 256<<10)), nil)
		full := b.memory.Charge(room.Holder{Project: "office"}, memoryBytes)
		expect(t, "with no memory", b.serve(t.Context(), nil, "big", 0)(),
			fmt.Sprint(raft.ErrOverloaded, " after ", Patience))
		waiting := b.serve(t.Context(), nil, "big", 0)
		time.Sleep(time.Second)
		full.Release()
		expect(t, "once there is memory", waiting(), "big after 1.01s")
	})
}

func TestItGoesOnAfterAFailedEntryAndEndsWithItsTerm(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bubble) {
		waiting := b.serve(t.Context(), nil, "idle", time.Minute)
		b.failures <- raft.ErrOutcomeUnknown
		expect(t, "in the entry", errors.Is(b.commit(messages("jobs", 1, 1)), raft.ErrOutcomeUnknown), true)
		expect(t, "beside it", waiting(), fmt.Sprint(raft.ErrNotLeader, " after 10ms"))
		expect(t, "afterwards", b.commit(messages("jobs", 1, 1)), nil)

		waiting = b.serve(t.Context(), nil, "idle", time.Minute)
		b.endTerm()
		expect(t, "at the end", waiting(), fmt.Sprint(raft.ErrNotLeader, " after 0s"))
		expect(t, "too late", b.commit(messages("jobs", 1, 1)), raft.ErrNotLeader)
		bytes, consumers := b.Pending()
		expect(t, "pending", bytes+consumers, 0)
	})
}

func TestALockWhoseDeleteIsHeldUpDoesNotClaimThatNothingChanged(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bubble) {
		ctx := t.Context()
		expect(t, "push", b.commit(messages("other", 1, 1)), nil)
		expect(t, "push", b.commit(messages("jobs", 1, 1)), nil)
		expect(t, "push", b.commit(singly(messages("jobs", 1000, 1), time.Minute)), nil)
		first := b.consumer("jobs", 1)
		next := b.consumer("other", 1)
		expect(t, "lock", b.Serve(ctx, nil, first, 0), nil)
		expect(t, "purge", b.commit(&state.Purge{Subject: "jobs", States: state.Delayed}), nil)
		failure := make(chan error)
		go func() {
			failure <- b.Serve(ctx, b.newJob(b.deletion(first.Result.Messages)), next, 0)
		}()
		synctest.Wait()
		time.Sleep(commitTime * 3 / 2)
		b.endTerm()
		err := <-failure
		expect(t, "what it locked", told(next), "other")
		expect(t, fmt.Sprintf("%q admits to a change", err), errors.Is(err, raft.ErrOutcomeUnknown), true)
	})
}
