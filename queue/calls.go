package queue

import (
	"context"
	"time"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/queue/state"
)

// Never is the expiry of a message that stays until it is consumed.
const Never = state.Never

// A Caller is the token behind a call. Whoever calls the service has checked its
// role, and its limits against any subject or pattern in the call; the service
// checks the limits where an id or a receipt names the target.
type Caller struct {
	Project string
	// TokenID scopes idempotency keys, and Name appears in history.
	TokenID, Name string
	Send, Receive subject.Limit
}

// A PushRoute is one of the ways to push. Each has its own idempotency keys.
type PushRoute uint8

// The routes.
const (
	PushOne PushRoute = iota
	PushBatch
	pushRequest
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
}

// Pushed is the answer to a push.
type Pushed struct {
	IDs []string
	// ExpiresAt is the first message's, in Unix milliseconds, or zero for never.
	ExpiresAt int64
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
}

// MaxReasonBytes is how much of a release's reason is kept.
const MaxReasonBytes = 1024

// Settled is the answer when at least one receipt held.
type Settled struct {
	Failed []string
	// LockedUntil is set by an extend, in Unix milliseconds.
	LockedUntil int64
}

// Push stores messages.
func (s *Service) Push(ctx context.Context, call PushCall) (Pushed, error) {
	return s.routes.push(ctx, call, 0)
}

// HandOut takes or locks messages, waiting up to wait for the first.
func (s *Service) HandOut(ctx context.Context, call HandOutCall, wait time.Duration) ([]state.Message, error) {
	return s.routes.handOut(ctx, s.keyedIfForwarded(call, wait), wait)
}

// Settle deletes, extends or releases locked messages.
func (s *Service) Settle(ctx context.Context, call SettleCall) (Settled, error) {
	return s.routes.settle(ctx, call, 0)
}

// Remove deletes one message by its id.
func (s *Service) Remove(ctx context.Context, caller Caller, subject, id string, force bool) error {
	_, err := s.routes.remove(ctx, change[state.Remove]{caller, state.Remove{Subject: subject, ID: id, Force: force}}, 0)
	return err
}

// Purge deletes a queue's messages in some states, and counts them.
func (s *Service) Purge(ctx context.Context, caller Caller, subject string, states state.State) (int64, error) {
	return s.routes.purge(ctx, change[state.Purge]{caller, state.Purge{Subject: subject, States: states}}, 0)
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
	redriven, err := s.routes.revive(ctx, change[state.Redrive]{caller, redrive}, 0)
	if oldLeader(err) {
		redriven.Count, err = s.routes.redrive(ctx, change[state.Redrive]{caller, redrive}, 0)
	}
	return redriven, err
}

// SetPolicy replaces the project's policy for a pattern.
func (s *Service) SetPolicy(ctx context.Context, caller Caller, policy state.Policy) error {
	_, err := s.routes.setPolicy(ctx, change[state.SetPolicy]{caller, state.SetPolicy{Policy: policy}}, 0)
	return err
}

// DeletePolicy removes the project's policy for a pattern, if it has one.
func (s *Service) DeletePolicy(ctx context.Context, caller Caller, pattern string) error {
	removal := state.SetPolicy{Policy: state.Policy{Pattern: pattern}, Remove: true}
	_, err := s.routes.setPolicy(ctx, change[state.SetPolicy]{caller, removal}, 0)
	return err
}

// Configure changes some of the cluster's settings, and returns them all.
func (s *Service) Configure(ctx context.Context, settings state.Configure) (state.Settings, error) {
	return s.routes.configure(ctx, change[state.Configure]{Command: settings}, 0)
}

// Settings returns the cluster's settings.
func (s *Service) Settings(ctx context.Context) (state.Settings, error) {
	return s.routes.settings(ctx, query{}, 0)
}

// Policies returns the project's policies, sorted by pattern.
func (s *Service) Policies(ctx context.Context, caller Caller) ([]state.Policy, error) {
	return s.routes.policies(ctx, query{Caller: caller}, 0)
}

// Summary describes one queue.
func (s *Service) Summary(ctx context.Context, caller Caller, subject string) (state.Summary, error) {
	return s.routes.summary(ctx, query{Caller: caller, Subject: subject}, 0)
}

// List returns a page of the queues under a pattern that hold something.
func (s *Service) List(ctx context.Context, caller Caller, pattern, after string, limit int) (state.Listing, error) {
	return s.routes.list(ctx, query{Caller: caller, Subject: pattern, After: after, Max: limit}, 0)
}

// Peek returns a page of a queue's messages in some states.
func (s *Service) Peek(ctx context.Context, caller Caller, subject string, states state.State, after string, limit int) (state.Page, error) {
	return s.routes.peek(ctx, query{Caller: caller, Subject: subject, States: states, After: after, Max: limit}, 0)
}

// Message returns one of a queue's messages, as a peek shows it.
func (s *Service) Message(ctx context.Context, caller Caller, subject, id string) (state.Message, error) {
	return s.routes.message(ctx, query{Caller: caller, Subject: subject, ID: id}, 0)
}

// Find returns a message by its id alone, as a peek shows it.
func (s *Service) Find(ctx context.Context, caller Caller, id string) (state.Message, error) {
	return s.routes.find(ctx, query{Caller: caller, ID: id}, 0)
}

// History returns what happened to one message.
func (s *Service) History(ctx context.Context, caller Caller, id string) (state.Events, error) {
	return s.routes.history(ctx, query{Caller: caller, ID: id}, 0)
}

// Feed returns the project's events, waiting up to wait for the first.
func (s *Service) Feed(ctx context.Context, caller Caller, feed state.FeedQuery, wait time.Duration) (state.Events, error) {
	return s.routes.feed(ctx, query{Caller: caller, Subject: feed.Pattern, After: feed.After, Since: feed.Since, Max: feed.Max}, wait)
}
