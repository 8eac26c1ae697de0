package queue

import (
	"context"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue/state"
)

// Never is the expiry of a message that stays until it is consumed.
const Never = state.Never

// A PushRoute is one of the ways to push. Each has its own idempotency keys.
type PushRoute uint8

// The routes.
const (
	PushOne PushRoute = iota
	PushBatch
	pushRequest
	// PushImport stores a batch as a move does.
	PushImport
)

// A PushCall stores messages, all or none.
type PushCall struct {
	Caller
	Route PushRoute
	// Key is the Idempotency-Key, or empty.
	Key      string
	Messages []state.Draft
	// Delete holds receipts to finish in the same step.
	Delete []string
	// Declared, if set, is the version of the declaration of the one queue that all the messages are for.
	Declared uint64 `format:"2"`
}

// Pushed is the answer to a push.
type Pushed struct {
	IDs []string
	// ExpiresAt is the first message's, in Unix milliseconds, or zero for never.
	ExpiresAt int64
	// Kept lists the positions of the messages that were not stored, and Replaced counts those that were removed.
	Kept     []int `format:"2"`
	Replaced int64 `format:"2"`
	// Copies are those of a lone message.
	Copies []state.Copy `format:"2"`
	// Replayed means that the call's key answered it.
	Replayed bool `format:"2"`
}

// A HandOutCall takes or locks messages.
type HandOutCall struct {
	Caller
	Pattern string
	Max     int
	// Lease is zero for a take.
	Lease time.Duration
	// Key is a lock's Idempotency-Key, or empty.
	Key string
	// Declared, if set, is the version of the declaration of the queue Pattern. The call is then a lock under its
	// terms, and a Lease of zero lapses at once.
	Declared uint64 `format:"2"`
}

// A SettleCall deletes, extends or releases locked messages.
type SettleCall struct {
	Caller
	Verb     state.Verb
	Receipts []string
	// Lease is for an extend.
	Lease time.Duration
	// Delay, Reason and Dead are for a release. No Delay means the policy's, and
	// a Reason is cut to MaxReasonBytes.
	Delay  *time.Duration
	Reason string
	Dead   bool
	// Uncounted makes a release give the attempt back.
	Uncounted bool `format:"2"`
	// Queue, if set, confines the receipts to that queue, and lets an extend end a lease at once.
	Queue string `format:"2"`
	// Current makes a receipt hold only until its lease ends.
	Current bool `format:"2"`
}

// MaxReasonBytes is how much of a release's reason is kept.
const MaxReasonBytes = 1024

// Settled is the answer when at least one receipt held.
type Settled struct {
	Failed []string
	// LockedUntil is set by an extend, in Unix milliseconds.
	LockedUntil int64
}

// Locked is the answer to LockNext.
type Locked struct {
	Messages []state.Message
	// Failed lists the receipts that no longer held.
	Failed []string
}

// checked makes a call that has passed its check.
func checked[Call, Answer any](ctx context.Context, k *check, route route[Call, Answer], call Call, wait time.Duration) (answer Answer, err error) {
	if k.err != nil {
		return answer, k.err
	}
	return route(ctx, call, wait)
}

// Push stores messages.
func (s *Service) Push(ctx context.Context, call PushCall) (Pushed, error) {
	k := call.check(wire.MaxQueuePayloadBytes)
	if k.err == nil && s.node.Format() < 2 {
		k.err = s.checkInFirstFormat(ctx, &call)
	}
	pushed, err := checked(ctx, k, s.routes.push, call, 0)
	if err == nil {
		s.counts.pushed.Add(uint64(len(pushed.IDs) - len(pushed.Kept)))
		s.counts.kept.Add(uint64(len(pushed.Kept)))
		s.counts.replaced.Add(uint64(pushed.Replaced))
		s.counts.deleted.Add(uint64(len(call.Delete)))
	}
	return pushed, err
}

// HandOut takes or locks messages, waiting up to wait for the first.
func (s *Service) HandOut(ctx context.Context, call HandOutCall, wait time.Duration) ([]state.Message, error) {
	messages, err := checked(ctx, call.check(wait), s.routes.handOut, s.keyedIfForwarded(call, wait), wait)
	if !call.locks() {
		s.counts.taken.Add(uint64(len(messages)))
	} else {
		s.counts.locked.Add(uint64(len(messages)))
	}
	return messages, err
}

// LockNext deletes locked messages and then locks others, in one commit if there are any.
func (s *Service) LockNext(ctx context.Context, call HandOutCall, receipts []string, wait time.Duration) (locked Locked, err error) {
	if len(receipts) == 0 {
		locked.Messages, err = s.HandOut(ctx, call, wait)
		return locked, err
	}
	k := call.check(wait).lease(call.Lease).batch("the number of receipts", len(receipts))
	next := lockNextCall{s.keyedIfForwarded(call, wait), receipts}
	if locked, err = checked(ctx, k, s.routes.lockNext, next, wait); oldLeader(err) {
		locked, err = s.deleteThenLock(ctx, next, wait)
	}
	if err == nil {
		s.counts.deleted.Add(uint64(len(receipts) - len(locked.Failed)))
		s.counts.locked.Add(uint64(len(locked.Messages)))
	}
	return locked, err
}

// Settle deletes, extends or releases locked messages.
func (s *Service) Settle(ctx context.Context, call SettleCall) (Settled, error) {
	k := call.as(mayWork).batch("the number of receipts", len(call.Receipts))
	if call.Queue != "" {
		k.queue(call.Queue)
	}
	if call.Verb == state.Extend && (call.Queue == "" || call.Lease != 0) {
		k.lease(call.Lease)
	}
	settled, err := checked(ctx, k, s.routes.settle, call, 0)
	if held := uint64(len(call.Receipts) - len(settled.Failed)); err == nil && call.Verb == state.Delete {
		s.counts.deleted.Add(held)
	} else if err == nil && call.Verb == state.Release {
		s.counts.released.Add(held)
	}
	return settled, err
}

// Remove deletes one message by its id.
func (s *Service) Remove(ctx context.Context, caller Caller, subject, id string, force bool) error {
	removal := change[state.Remove]{caller, state.Remove{Subject: subject, ID: id, Force: force}}
	_, err := checked(ctx, caller.as(mayInspect).queue(subject), s.routes.remove, removal, 0)
	if err == nil {
		s.counts.deleted.Add(1)
	}
	return err
}

// Purge deletes a queue's messages in some states, and counts them.
func (s *Service) Purge(ctx context.Context, caller Caller, subject string, states state.State) (int64, error) {
	return s.PurgeEntity(ctx, caller, subject, "", states)
}

// PurgeEntity is Purge for the messages of one entity, or of any if that is empty.
func (s *Service) PurgeEntity(ctx context.Context, caller Caller, subject, entity string, states state.State) (int64, error) {
	purge := change[state.Purge]{caller, state.Purge{Subject: subject, States: states, Entity: entity}}
	return checked(ctx, caller.as(mayInspect).queue(subject).entity(entity), s.routes.purge, purge, 0)
}

// Redriven counts the messages that a redrive made ready, and those that it left dead because they had expired.
type Redriven struct{ Count, Expired int64 }

// Redrive makes dead messages ready, and counts them. Nil ids means all.
func (s *Service) Redrive(ctx context.Context, caller Caller, subject string, ids []string, expired bool) (int64, error) {
	redriven, err := s.RedriveDead(ctx, caller, state.Redrive{Subject: subject, IDs: ids, Expired: expired})
	return redriven.Count, err
}

// RedriveDead is Redrive with its whole answer. A leader of the first release does not count the expired.
func (s *Service) RedriveDead(ctx context.Context, caller Caller, redrive state.Redrive) (Redriven, error) {
	k := caller.as(mayInspect).queue(redrive.Subject).entity(redrive.Entity).count("the number of ids", len(redrive.IDs), 0, wire.MaxBatch)
	redriven, err := checked(ctx, k, s.routes.redrive, change[state.Redrive]{caller, redrive}, 0)
	if oldLeader(err) {
		redriven.Count, err = s.routes.redriveCount(ctx, change[state.Redrive]{caller, redrive}, 0)
	}
	return redriven, err
}

// SetPolicy replaces the project's policy for a pattern.
func (s *Service) SetPolicy(ctx context.Context, caller Caller, policy state.Policy) error {
	return s.changePolicy(ctx, caller, state.SetPolicy{Policy: policy})
}

// DeletePolicy removes the project's policy for a pattern, if it has one.
func (s *Service) DeletePolicy(ctx context.Context, caller Caller, pattern string) error {
	return s.changePolicy(ctx, caller, state.SetPolicy{Policy: state.Policy{Pattern: pattern}, Remove: true})
}

func (s *Service) changePolicy(ctx context.Context, caller Caller, command state.SetPolicy) error {
	_, err := checked(ctx, caller.as(mayAdminister).pattern(command.Policy.Pattern), s.routes.setPolicy, change[state.SetPolicy]{caller, command}, 0)
	return err
}

// Configure changes some of the cluster's settings, and returns them all. It has no caller to check.
func (s *Service) Configure(ctx context.Context, settings state.Configure) (state.Settings, error) {
	return s.routes.configure(ctx, change[state.Configure]{Command: settings}, 0)
}

// Settings returns the cluster's settings.
func (s *Service) Settings(ctx context.Context) (state.Settings, error) {
	return s.routes.settings(ctx, query{}, 0)
}

// Policies returns the project's policies, sorted by pattern.
func (s *Service) Policies(ctx context.Context, caller Caller) ([]state.Policy, error) {
	return checked(ctx, caller.as(mayInspect), s.routes.policies, query{Caller: caller}, 0)
}

// Summary describes one queue.
func (s *Service) Summary(ctx context.Context, caller Caller, subject string) (state.Summary, error) {
	return checked(ctx, caller.as(mayCount).queue(subject), s.routes.summary, query{Caller: caller, Subject: subject}, 0)
}

// List returns a page of the queues under a pattern that hold something. After the first page, its totals may be
// up to 10 s old.
func (s *Service) List(ctx context.Context, caller Caller, pattern, after string, limit int) (state.Listing, error) {
	return s.ListHolding(ctx, caller, pattern, state.AnyState, after, limit)
}

// ListHolding is List for the queues that hold a message in some states.
func (s *Service) ListHolding(ctx context.Context, caller Caller, pattern string, states state.State, after string, limit int) (state.Listing, error) {
	q := query{Caller: caller, Subject: pattern, After: after, Max: limit}
	if states != state.AnyState {
		q.Holding = states
	}
	return checked(ctx, caller.as(mayCount).pattern(pattern).batch("max", limit), s.routes.list, q, 0)
}

// Peek returns a page of a queue's messages in some states.
func (s *Service) Peek(ctx context.Context, caller Caller, subject string, states state.State, after string, limit int) (state.Page, error) {
	return s.PeekEntity(ctx, caller, subject, "", states, after, limit)
}

// PeekEntity is Peek for the messages of one entity, or of any if that is empty.
func (s *Service) PeekEntity(ctx context.Context, caller Caller, subject, entity string, states state.State, after string, limit int) (state.Page, error) {
	q := query{Caller: caller, Subject: subject, Entity: entity, States: states, After: after, Max: limit}
	return checked(ctx, caller.as(mayInspect).queue(subject).entity(entity).batch("max", limit), s.routes.peek, q, 0)
}

// Message returns one of a queue's messages, as a peek shows it.
func (s *Service) Message(ctx context.Context, caller Caller, subject, id string) (state.Message, error) {
	return checked(ctx, caller.as(mayInspect).queue(subject), s.routes.message, query{Caller: caller, Subject: subject, ID: id}, 0)
}

// Find returns a message by its id alone, as a peek shows it.
func (s *Service) Find(ctx context.Context, caller Caller, id string) (state.Message, error) {
	return checked(ctx, caller.as(mayInspect), s.routes.find, query{Caller: caller, ID: id}, 0)
}

// History returns what happened to one message.
func (s *Service) History(ctx context.Context, caller Caller, id string) (state.Events, error) {
	return checked(ctx, caller.as(mayInspect), s.routes.history, query{Caller: caller, ID: id}, 0)
}

// Feed returns the project's events, waiting up to wait for the first.
func (s *Service) Feed(ctx context.Context, caller Caller, feed state.FeedQuery, wait time.Duration) (state.Events, error) {
	q := query{Caller: caller, Subject: feed.Pattern, After: feed.After, Since: feed.Since, Max: feed.Max}
	return checked(ctx, caller.as(mayInspect).pattern(feed.Pattern).batch("max", feed.Max).wait(wait), s.routes.feed, q, wait)
}
