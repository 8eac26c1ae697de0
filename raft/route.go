package raft

import (
	"context"
	"errors"
	"time"

	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
)

const (
	// leaderWaitLimit is how long a call waits for a leader before it fails.
	leaderWaitLimit = 5 * time.Second
	// leaderRetryInterval is the pause between attempts while the leader does not change.
	leaderRetryInterval = 20 * time.Millisecond
)

// A Handler serves a call, waiting up to wait if the call is one that waits.
type Handler[Call, Answer any] = func(ctx context.Context, call Call, wait time.Duration) (Answer, error)

// Route returns a function that runs serve on the leader, whichever node that is,
// and holds the call through an election. It must precede Start.
//
// A call that waits has its ctx ended, with the cause ErrNotLeader, when the term
// ends. On ErrNotLeader the call goes to the next leader. So it does on
// ErrOutcomeUnknown, if it has a method Repeatable that returns true.
func Route[Call, Answer any](n *Node, name string, serve Handler[Call, Answer]) Handler[Call, Answer] {
	return RouteSince(pack.OldestServed, n, name, serve)
}

// RouteSince is Route for a call that came with a later format. A leader that does not know that format is not
// asked, and the call is refused with upgrade_needed. So is a call that uses a field of that format; see pack.Value.
func RouteSince[Call, Answer any](format int, n *Node, name string, serve Handler[Call, Answer]) Handler[Call, Answer] {
	local := func(ctx context.Context, call Call, wait time.Duration) (answer Answer, err error) {
		t := n.term.Load()
		if t == nil {
			return answer, ErrNotLeader
		}
		if wait > 0 {
			var cancel context.CancelCauseFunc
			ctx, cancel = context.WithCancelCause(ctx)
			defer cancel(nil)
			defer context.AfterFunc(t.ctx, func() { cancel(ErrNotLeader) })()
		}
		return serve(ctx, call, wait)
	}
	n.forwarder.handlers[name] = receiveForwarded(local)

	return func(ctx context.Context, call Call, wait time.Duration) (answer Answer, err error) {
		waiting := leaderWait{node: n}
		for deadline := time.Now().Add(wait); ; wait = max(time.Until(deadline), 0) {
			switch leader := n.leader.Load(); {
			case n.Leading():
				answer, err = local(ctx, call, wait)
			case leader != nil && leader.name != n.config.Name && !n.inFirstFormat():
				answer, err = forward[Answer](ctx, n, leader.name, name, format, &call, wait)
			default:
				err = ErrNotLeader
			}
			if err == nil {
				return answer, nil
			}
			repeatable, _ := any(call).(interface{ Repeatable() bool })
			err = waiting.waitToRetry(ctx, err, repeatable != nil && repeatable.Repeatable())
			if err != nil {
				return answer, err
			}
		}
	}
}

// A leaderWait is one call's wait for a leader.
type leaderWait struct {
	node             *Node
	since, lastRetry time.Time
	// unknown means that an earlier attempt may have been applied.
	unknown bool
}

// waitToRetry returns nil when it is time to try again, or else the call's error.
func (w *leaderWait) waitToRetry(ctx context.Context, err error, repeatable bool) error {
	unknown := errors.Is(err, ErrOutcomeUnknown)
	if !errors.Is(err, ErrNotLeader) && (!unknown || !repeatable) {
		return w.finalError(err)
	}
	// A long poll that loses its leader waits leaderWaitLimit for the next one, however long it had polled.
	if now := time.Now(); w.since.IsZero() || now.Sub(w.lastRetry) > leaderWaitLimit {
		w.since = now
	}
	w.unknown = w.unknown || unknown
	if time.Since(w.since) > leaderWaitLimit {
		return w.finalError(ErrUnavailable)
	}
	select {
	case <-w.node.changed.Next():
	case <-time.After(leaderRetryInterval):
	case <-ctx.Done():
		return w.finalError(context.Cause(ctx))
	case <-w.node.ctx.Done():
		return w.finalError(ErrUnavailable)
	}
	w.lastRetry = time.Now()
	return nil
}

// finalError returns ErrOutcomeUnknown if an earlier attempt may have been applied. A refusal is returned as it is,
// because the leader that refused had seen any such attempt.
func (w *leaderWait) finalError(err error) error {
	if _, refused := errors.AsType[*problem.Refusal](err); w.unknown && !refused {
		return ErrOutcomeUnknown
	}
	return err
}
