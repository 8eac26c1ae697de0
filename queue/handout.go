package queue

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue/dispatch"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

// Repeatable reports whether the lock may be proposed again when its outcome is unknown.
func (call HandOutCall) Repeatable() bool { return call.Key != "" }

func (call HandOutCall) locks() bool { return call.Lease > 0 || call.Declared != 0 }

// keyedIfForwarded gives a lock that will wait on another node a key, so that it
// can go on waiting at the next leader if that node dies.
func (s *Service) keyedIfForwarded(call HandOutCall, wait time.Duration) HandOutCall {
	if call.Key == "" && call.locks() && wait > 0 && !s.node.Leading() {
		call.Key = rand.Text()
	}
	return call
}

func (s *Service) serveHandOut(ctx context.Context, call HandOutCall, wait time.Duration) ([]state.Message, error) {
	return s.consume(ctx, nil, call, wait)
}

// consume waits its turn for messages, after a job if there is one.
func (s *Service) consume(ctx context.Context, first *dispatch.Job, call HandOutCall, wait time.Duration) ([]state.Message, error) {
	c := &dispatch.Consumer{Stamp: s.stamp(call.Caller), Pattern: call.Pattern, Max: call.Max, Lease: call.Lease, Room: s.answers.of(ctx)}
	if c.Declared = call.Declared != 0; c.Declared {
		if err := s.checkDeclared(ctx, &call); err != nil {
			return nil, err
		}
	}
	if call.Key != "" {
		c.Key = hashKey(call.Caller, "lock", call.Pattern, call.Key)
	}
	table := s.consumers.Load()
	defer func(listed *listedConsumer) { table.leave(listed, s.node.Now()) }(table.enter(&call))
	if err := s.dispatcher.Load().Serve(ctx, first, c, max(wait, 0)); err != nil || c.Result == nil {
		return nil, err
	}
	releaseOnDelivery(ctx, c.Grant)
	return c.Result.Messages, refused(c.Result.Refusal)
}

type lockNextCall struct {
	HandOutCall
	Delete []string
}

func (s *Service) serveLockNext(ctx context.Context, call lockNextCall, wait time.Duration) (locked Locked, err error) {
	receipts := state.NewSeal(call.Project, s.epoch()).Receipts(call.Delete)
	deletion := s.newJob(call.Caller, &state.Settle{Verb: state.Delete, Receipts: receipts, Receive: call.Receive})
	if locked.Messages, err = s.consume(ctx, deletion, call.HandOutCall, wait); deletion.Result == nil {
		return Locked{}, err
	}
	if err != nil {
		return Locked{}, afterDeleting(err)
	}
	for _, position := range deletion.Result.Failed {
		locked.Failed = append(locked.Failed, call.Delete[position])
	}
	return locked, nil
}

// afterDeleting keeps the failure of a lock from claiming that nothing was changed. The next leader may still try.
func afterDeleting(err error) error {
	if errors.Is(err, raft.ErrNotLeader) {
		return errors.Join(raft.ErrOutcomeUnknown, err)
	}
	return raft.ErrOutcomeUnknown
}

// deleteThenLock is LockNext in two calls, for a leader of the first release.
func (s *Service) deleteThenLock(ctx context.Context, call lockNextCall, wait time.Duration) (locked Locked, err error) {
	settled, err := s.routes.settle(ctx, SettleCall{Caller: call.Caller, Verb: state.Delete, Receipts: call.Delete}, 0)
	if locked.Failed = settled.Failed; hasCode(err, problem.CodeLockLost) {
		locked.Failed = call.Delete
	} else if err != nil {
		return Locked{}, err
	}
	if locked.Messages, err = s.routes.handOut(ctx, call.HandOutCall, wait); err != nil {
		return Locked{}, raft.ErrOutcomeUnknown
	}
	return locked, nil
}
