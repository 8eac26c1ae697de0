package workload

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/check"
	"github.com/busq/busq/bench/harness/rest"
)

// attemptMessages is how many messages an attempts lane pushes. They are few, so that each is locked several times.
const attemptMessages = 3

// An attempts lane locks messages that have a max_run, and tries to keep the locks for ever. Each extension reports progress.
type attempts struct {
	check.Attempts
	lane *Lane
	// held has every lock so far, whether it still holds or not.
	held []heldAttempt
}

type heldAttempt struct {
	check.Attempt
	id, receipt string
}

func newAttempts(l *Lane) (script, check.History) {
	a := &attempts{lane: l, Attempts: check.Attempts{MaxRun: pick(l.random, time.Second, 1500*time.Millisecond)}}
	return a, &a.Attempts
}

func (a *attempts) race(ctx context.Context) error {
	return a.lane.race(ctx, 200*time.Millisecond, a.lock, a.onRecentLock(a.extend), a.onRecentLock(a.extend), a.onRecentLock(a.look))
}

// finish looks at the messages of the newest locks, which are long past their max_run unless the round has only just ended.
func (a *attempts) finish(ctx context.Context) error {
	c := a.lane.retryingClient()
	for _, held := range a.held[max(len(a.held)-attemptMessages, 0):] {
		if err := a.look(ctx, c, held); err != nil {
			return err
		}
	}
	return nil
}

func (a *attempts) onRecentLock(act func(context.Context, *client, heldAttempt) error) step {
	return func(ctx context.Context, c *client) error {
		held, found := pickShared(c, &a.held)
		if !found {
			return nil
		}
		return act(ctx, c, held)
	}
}

// lock pushes a message until the lane has seen enough of them, and locks one.
func (a *attempts) lock(ctx context.Context, c *client) error {
	if len(a.Locks) < attemptMessages { // No other client changes a.Locks.
		draft := a.lane.draft("q", a.lane.unique(check.Text))
		draft.MaxRun = new(wire.Duration(a.MaxRun))
		if _, err := c.pushNewOptions(ctx, wire.Batch{Messages: []wire.Draft{draft}}, nil); err != nil {
			return err
		}
	}
	lease := pick(c.random, time.Second, time.Hour)
	var locked wire.Messages
	call, err := c.call(ctx, rest.Post(fmt.Sprintf("%s/lock?lease=%s", a.lane.path("q"), wire.Duration(lease)), nil), &locked)
	if err != nil || len(locked.Messages) == 0 {
		return err
	}
	given := locked.Messages[0]
	m, err := check.Identify(given)
	attempt := check.Attempt{
		Span: call.Span, Name: m.Name, Number: given.Attempts, Lease: lease,
		LockedUntil: given.LockedUntil.Time, RunUntil: given.RunUntil.Time,
	}
	record(a.lane, &a.Locks, attempt)
	record(a.lane, &a.held, heldAttempt{Attempt: attempt, id: given.ID, receipt: given.Receipt})
	record(a.lane, &a.Observations, check.Observation{Span: call.Span, Name: m.Name, Progress: string(given.Progress)})
	return err
}

func (a *attempts) extend(ctx context.Context, c *client, held heldAttempt) error {
	progress := strconv.Quote(a.lane.unique("progress"))
	var settled wire.Settled
	body := wire.Extend{Receipts: []string{held.receipt}, Progress: []byte(progress)}
	call, err := c.call(ctx, rest.Post("/v1/locks/extend?lease=1h", body), &settled)
	record(a.lane, &a.Extensions, check.Extension{
		Call: call, Attempt: held.Attempt, Progress: progress, LockedUntil: settled.LockedUntil.Time,
	})
	return except(err, wire.CodeLockLost)
}

func (a *attempts) look(ctx context.Context, c *client, held heldAttempt) error {
	var status wire.Status
	call, err := c.call(ctx, rest.Get("/v1/messages/"+held.id+"/status"), &status)
	if call.Outcome != check.Answered {
		return err
	}
	seen := check.Observation{Span: call.Span, Name: held.Name, Progress: string(status.Progress)}
	if status.State == wire.StateLocked {
		seen.LockedIn = status.Attempts
	}
	record(a.lane, &a.Observations, seen)
	return nil
}
