package queue

import (
	"context"
	"time"

	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/log/role"
	"github.com/busq/busq/queue/state"
)

// Status returns a message's status. If after is the cursor of its present status, it waits up to wait for a change.
func (s *Service) Status(ctx context.Context, caller Caller, id, after string, wait time.Duration) (state.Status, error) {
	k := caller.may(role.Work).wait(wait).
		require(after == "" || state.IsCursor(after), "after is not the cursor of a status; send the last answer's cursor")
	if k.err != nil {
		return state.Status{}, k.err
	}
	if after == "" {
		wait = 0
	}
	var status state.Status
	err := s.awaitMessages(ctx, caller.Project, []uint64{state.Sequence(state.NativeID(id))}, wait,
		func() (answered bool, _ time.Duration, err error) {
			status, err = s.routes.status(ctx, idQuery{Caller: caller, ID: id}, 0)
			return status.Cursor != after, 0, err
		})
	return status, err
}

func readStatus(v *state.View, q idQuery) (state.Status, *problem.Refusal) {
	return v.Status(q.ID, q.Send, q.Receive)
}

type cancelCall struct {
	Caller
	ID string
}

// Repeatable holds because cancelling a message again changes nothing.
func (cancelCall) Repeatable() bool { return true }

// Cancel stops a message, and returns its status afterwards.
func (s *Service) Cancel(ctx context.Context, caller Caller, id string) (state.Status, error) {
	return checked(ctx, caller.may(role.Work), s.routes.cancel, cancelCall{Caller: caller, ID: id}, 0)
}

func (s *Service) serveCancel(ctx context.Context, call cancelCall, _ time.Duration) (state.Status, error) {
	result, err := s.propose(ctx, call.Caller, &state.Cancel{ID: call.ID, Send: call.Send, Receive: call.Receive})
	if err != nil {
		return state.Status{}, err
	}
	if result.Status != nil {
		return *result.Status, nil
	}
	// The command changed nothing. Its entry has shown that this node's state is current, so the read needs no barrier.
	status, _, err := read(ctx, s, idQuery(call), readStatus, readOptions{now: s.node.Now(), cost: lookup, acceptBehind: true})
	return status, err
}

// Watched lists the receipts whose holder should stop work.
type Watched struct {
	// Cancelled has the receipts that still hold, but whose messages have been cancelled. Lost has those that no longer hold.
	Cancelled, Lost []string
}

// A locksQuery asks about the locks of some receipts.
type locksQuery struct {
	Caller
	Receipts []string
}

// Watch waits up to wait until the message of one of some receipts is cancelled, or its lock is lost.
func (s *Service) Watch(ctx context.Context, caller Caller, receipts []string, wait time.Duration) (Watched, error) {
	if err := caller.may(role.Work).batch("the number of receipts", len(receipts)).wait(wait).err; err != nil {
		return Watched{}, err
	}
	messages := make([]uint64, len(receipts))
	for i, receipt := range state.NewSeal(caller.Project, s.epoch()).Receipts(receipts) {
		messages[i] = receipt.Message()
	}
	var report state.LockReport
	err := s.awaitMessages(ctx, caller.Project, messages, wait, func() (answered bool, _ time.Duration, err error) {
		report, err = s.routes.locks(ctx, locksQuery{Caller: caller, Receipts: receipts}, 0)
		return len(report.Cancelled)+len(report.Lost) > 0, report.FirstLapse, err
	})
	return Watched{Cancelled: receiptsAt(receipts, report.Cancelled), Lost: receiptsAt(receipts, report.Lost)}, err
}

func (s *Service) readLocks(v *state.View, q locksQuery) (state.LockReport, *problem.Refusal) {
	return v.Locks(state.NewSeal(q.Project, s.epoch()).Receipts(q.Receipts), q.Receive), nil
}
