package queue

import (
	"context"
	"strings"
	"time"

	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/log/role"
	"github.com/busq/busq/queue/state"
)

// A SettleCall deletes, extends or releases locked messages.
type SettleCall struct {
	Caller
	Verb     state.Verb
	Receipts []string
	// Lease is for an extend.
	Lease time.Duration
	// Delay, Reason and Dead are for a release. A nil Delay means the policy's, and Reason is cut to MaxReasonBytes.
	Delay  *time.Duration
	Reason string
	Dead   bool
	// Uncounted makes a release give the attempt back.
	Uncounted bool `format:"2"`
	// Queue, if set, confines the receipts to that queue, and lets an extend end a lease at once.
	Queue string `format:"2"`
	// Current makes a receipt hold only until its lease ends.
	Current bool `format:"2"`
	// Progress is for an extend. It is JSON that the API has checked, or empty.
	Progress []byte `format:"3"`
	// At is when released messages are ready, in cluster time, in place of Delay.
	At int64 `format:"3"`
	// Detach makes an extend take the messages out of their run.
	Detach bool `format:"3"`
}

// Repeatable reports whether the call may be proposed again when its outcome is unknown. Only a delete may, because
// deleting a message that is gone succeeds.
func (call SettleCall) Repeatable() bool { return call.Verb == state.Delete }

// Settled is the answer to a SettleCall of which at least one receipt held.
type Settled struct {
	// Failed lists the receipts that no longer held.
	Failed []string
	// LockedUntil is set by an extend, in Unix milliseconds.
	LockedUntil int64
	// Gone lists the receipts whose messages have left the queue. It is set only for a call that names a Queue.
	Gone []string `format:"3"`
}

// Settle deletes, extends or releases locked messages.
func (s *Service) Settle(ctx context.Context, call SettleCall) (Settled, error) {
	k := call.may(role.Work).batch("the number of receipts", len(call.Receipts))
	k.require(call.At == 0 || call.Delay == nil, "at and delay both say when the messages are ready; give one")
	if call.Queue != "" {
		k.queue(call.Queue)
	}
	if call.Verb == state.Extend && (call.Queue == "" || call.Lease != 0) {
		k.lease(call.Lease)
	}
	settled, err := checked(ctx, k, s.routes.settle, call, 0)
	if err != nil {
		return Settled{}, err
	}
	held := uint64(len(call.Receipts) - len(settled.Failed))
	if call.Verb == state.Delete {
		s.counts.deleted.Add(held)
	}
	if call.Verb == state.Release {
		s.counts.released.Add(held)
	}
	return settled, nil
}

func (s *Service) serveSettle(ctx context.Context, call SettleCall, _ time.Duration) (Settled, error) {
	if call.Queue != "" {
		call.Receive = []string{call.Queue}
	}
	result, err := s.propose(ctx, call.Caller, &state.Settle{
		Verb:      call.Verb,
		Receipts:  state.NewSeal(call.Project, s.epoch()).Receipts(call.Receipts),
		Receive:   call.Receive,
		Lease:     call.Lease,
		Delay:     call.Delay,
		Reason:    CutReason(call.Reason),
		Dead:      call.Dead,
		Uncounted: call.Uncounted,
		Current:   call.Current,
		Progress:  call.Progress,
		At:        call.At,
		Detach:    call.Detach,
	})
	// SQS answers for each receipt, so a call that names a queue is not refused when none of them holds.
	if call.Queue != "" && hasCode(err, problem.CodeLockLost) {
		err = nil
	}
	if err != nil {
		return Settled{}, err
	}
	settled := Settled{Failed: receiptsAt(call.Receipts, result.Failed), LockedUntil: result.Until}
	if call.Queue != "" {
		settled.Gone = receiptsAt(call.Receipts, result.Gone)
	}
	return settled, nil
}

func receiptsAt(receipts []string, positions []int) (chosen []string) {
	for _, position := range positions {
		chosen = append(chosen, receipts[position])
	}
	return chosen
}

// MaxReasonBytes is how much of a release's reason is kept.
const MaxReasonBytes = 1024

// CutReason returns as much of a reason as is kept.
func CutReason(reason string) string {
	return strings.ToValidUTF8(reason[:min(len(reason), MaxReasonBytes)], "")
}
