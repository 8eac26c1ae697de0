package queue

import (
	"cmp"
	"context"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue/state"
)

var errDiskFull = &problem.Refusal{
	Code:   problem.CodeDiskFull,
	Detail: "the cluster's disk is nearly full, so pushes are refused; consume or purge messages, or free some space",
}

func (r PushRoute) batch() bool { return r == PushBatch || r == PushImport }

// Repeatable reports whether the push may be proposed again when its outcome is unknown.
func (call PushCall) Repeatable() bool { return call.Key != "" }

// checkInFirstFormat does what format 1's state machine does not: it holds payloads to its limit, and keeps a leader
// of the first release from taking an import for a push.
func (s *Service) checkInFirstFormat(ctx context.Context, call *PushCall) error {
	if call.Declared != 0 {
		return s.need(ctx, 2)
	}
	tooLarge := call.check(wire.MaxPayloadBytes).err
	if tooLarge == nil && call.Route != PushImport {
		return nil
	}
	err := s.need(ctx, 2)
	if hasCode(err, problem.CodeUpgradeNeeded) {
		return cmp.Or(tooLarge, err)
	}
	return err
}

func (s *Service) servePush(ctx context.Context, call PushCall, _ time.Duration) (Pushed, error) {
	push := &state.Push{Messages: call.Messages, Request: call.Route == pushRequest, Import: call.Route == PushImport, Declared: call.Declared}
	if len(call.Delete) > 0 {
		push.Delete, push.Receive = state.NewSeal(call.Project, s.epoch()).Receipts(call.Delete), call.Receive
	}
	if call.Key != "" {
		push.Key = call.hashedKey()
		push.Fingerprint = call.fingerprint()
	}
	if s.node.DiskFull() && !s.keyUsed(call.Project, push.Key) {
		return Pushed{}, errDiskFull
	}
	result, err := s.propose(ctx, call.Caller, push)
	if err != nil {
		return Pushed{}, err
	}
	return Pushed{IDs: result.IDs, ExpiresAt: result.Until, Kept: result.Kept, Replaced: result.Replaced, Copies: result.Copies, Replayed: result.Repeated}, nil
}

func (s *Service) keyUsed(project string, hashed []byte) (used bool) {
	s.view(project, s.node.Now(), func(v *state.View) { used = v.KeyUsed(hashed) })
	return used
}
