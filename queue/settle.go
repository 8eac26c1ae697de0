package queue

import (
	"context"
	"strings"
	"time"

	"github.com/busq/busq/queue/state"
)

// Repeatable reports whether the call may be proposed again when its outcome is
// unknown. Only a delete may: deleting what is gone succeeds.
func (call SettleCall) Repeatable() bool { return call.Verb == state.Delete }

func (s *Service) serveSettle(ctx context.Context, call SettleCall, _ time.Duration) (settled Settled, err error) {
	if call.Queue != "" {
		call.Receive = []string{call.Queue}
	}
	result, err := s.propose(ctx, call.Caller, &state.Settle{
		Verb: call.Verb, Receipts: state.NewSeal(call.Project, s.epoch()).Receipts(call.Receipts), Receive: call.Receive,
		Lease: call.Lease, Delay: call.Delay, Dead: call.Dead, Uncounted: call.Uncounted, Current: call.Current,
		Reason: CutReason(call.Reason),
	})
	if err != nil {
		return settled, err
	}
	for _, position := range result.Failed {
		settled.Failed = append(settled.Failed, call.Receipts[position])
	}
	settled.LockedUntil = result.Until
	return settled, nil
}

// CutReason returns as much of a reason as is kept.
func CutReason(reason string) string {
	return strings.ToValidUTF8(reason[:min(len(reason), MaxReasonBytes)], "")
}
