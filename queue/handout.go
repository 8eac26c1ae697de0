package queue

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

// Repeatable reports whether the lock may be proposed again when its outcome is unknown.
func (call HandOutCall) Repeatable() bool { return call.Key != "" }

// keyedIfForwarded gives a lock that will wait on another node a key, so that it
// can go on waiting at the next leader if that node dies.
func (s *Service) keyedIfForwarded(call HandOutCall, wait time.Duration) HandOutCall {
	if call.Key == "" && call.Lease > 0 && wait > 0 && !s.node.Leading() {
		call.Key = rand.Text()
	}
	return call
}

// A handOut is a take or a lock being served.
type handOut struct {
	*Service
	call     HandOutCall
	key      []byte
	waiter   waiter
	promises []state.Offer
}

// A prospect is what a look at the state found.
type prospect struct {
	subjects []string
	// repeated means that the call's key has locked something already.
	repeated bool
	// overdue means that a pattern found nothing, but queues are due a sweep.
	overdue bool
}

func (p prospect) found() bool { return len(p.subjects) > 0 || p.repeated }

// serveHandOut proposes only when the state shows something to hand out, so
// waiting writes nothing. An empty answer needs proof that it is not stale: an
// entry through the log, and then a look that finds nothing.
func (s *Service) serveHandOut(ctx context.Context, call HandOutCall, wait time.Duration) ([]state.Message, error) {
	h := &handOut{Service: s, call: call}
	h.waiter = waiter{project: call.Project, pattern: call.Pattern, max: call.Max, woken: make(chan struct{}, 1)}
	if call.Key != "" {
		h.key = hashKey(call.Caller, "lock", call.Pattern, call.Key)
		h.waiter.key = string(h.key)
		s.waiting.enter(&h.waiter)
		defer s.waiting.exit(&h.waiter)
	}
	defer h.giveUpPromises()

	deadline := time.Now().Add(wait)
	for time.Now().Before(deadline) {
		next := h.look(s.node.Now())
		if !next.found() {
			var replaced bool
			var err error
			if next, replaced, err = h.await(ctx, deadline); replaced {
				return nil, h.giveWay(ctx)
			} else if err != nil {
				return nil, err
			}
		}
		if next.found() {
			if messages, done, err := h.attempt(ctx, next); done {
				return messages, err
			}
		}
	}
	return h.lastChance(ctx)
}

// giveWay ends a call that a repeat has replaced. Its caller has most likely gone,
// so it locks nothing, and does not follow the leader. It is empty if that can be
// proved, and otherwise refused.
func (h *handOut) giveWay(ctx context.Context) error {
	h.giveUpPromises()
	if now, err := h.node.Barrier(ctx); err == nil {
		if next := h.look(now); !next.found() && !next.overdue {
			return nil
		}
	}
	return raft.ErrUnavailable
}

func (h *handOut) lastChance(ctx context.Context) (messages []state.Message, err error) {
	now, proven := h.node.Now(), false
	for err == nil {
		switch next := h.look(now); {
		case next.found():
			var done bool
			// An attempt on one queue is its own proof.
			if messages, done, err = h.attempt(ctx, next); done || subject.IsLiteral(h.call.Pattern) {
				return messages, err
			}
		case !proven:
			now, err = h.node.Barrier(ctx)
			proven = true
		case next.overdue:
			_, err = h.propose(ctx, Caller{Project: h.call.Project}, &state.Tick{})
		default:
			return nil, nil
		}
	}
	return nil, nothingApplied(err)
}

func (h *handOut) look(now int64) (next prospect) {
	pattern := h.call.Pattern
	h.view(h.call.Project, now, func(v *state.View) {
		if subject.IsLiteral(pattern) {
			next.subjects = v.Choose(pattern, "", 1)
		} else {
			next.subjects = h.turns.next(h.call.Project, pattern, func(after string) []string {
				return v.Choose(pattern, after, h.call.Max)
			})
			next.overdue = v.QueuesDue()
		}
		next.repeated = len(next.subjects) == 0 && v.KeyUsed(h.key)
	})
	return next
}

// await parks the call until there is reason to try or to look again.
func (h *handOut) await(ctx context.Context, deadline time.Time) (next prospect, replaced bool, err error) {
	if err := h.waiting.park(&h.waiter); err != nil {
		return next, false, err
	}
	if next = h.look(h.node.Now()); !next.found() {
		timer := time.NewTimer(time.Until(deadline))
		defer timer.Stop()
		select {
		case <-h.waiter.woken:
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	h.promises, replaced = h.waiting.unpark(&h.waiter)
	if !next.found() {
		for _, promise := range h.promises {
			next.subjects = append(next.subjects, promise.Subject)
		}
		slices.Sort(next.subjects)
		next.subjects = slices.Compact(next.subjects)
	}
	return next, replaced, context.Cause(ctx)
}

// attempt proposes a hand-out. It is not done if others got there first.
func (h *handOut) attempt(ctx context.Context, next prospect) (messages []state.Message, done bool, err error) {
	defer h.giveUpPromises()
	command := &state.HandOut{Subjects: next.subjects, Max: h.call.Max, Lease: h.call.Lease, Key: h.key}
	result, err := h.propose(ctx, h.call.Caller, command)
	if err != nil {
		return nil, true, err
	}
	if result.Truncated && !subject.IsLiteral(h.call.Pattern) {
		// The queues that did not fit keep their turn.
		h.turns.next(h.call.Project, h.call.Pattern, func(string) []string {
			return []string{result.Messages[len(result.Messages)-1].Subject}
		})
	}
	return result.Messages, len(result.Messages) > 0 || result.Repeated, nil
}

// giveUpPromises passes what is left in the promised queues to the next in line.
// It reads the state after giving up, so that no offer falls between the two.
func (h *handOut) giveUpPromises() {
	if len(h.promises) == 0 {
		return
	}
	awaited := h.waiting.giveUp(h.call.Project, h.promises)
	if h.promises = nil; len(awaited) == 0 {
		return
	}
	left := &state.Effects{Project: h.call.Project}
	h.view(h.call.Project, 0, func(v *state.View) {
		for _, name := range awaited {
			left.Offers = append(left.Offers, state.Offer{Subject: name, Count: v.Available(name)})
		}
	})
	h.waiting.wake([]*state.Effects{left})
}
