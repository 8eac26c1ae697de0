package queue

import (
	"context"

	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/log/role"
	"github.com/busq/busq/queue/dispatch"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

// A queueQuery asks about one queue.
type queueQuery struct {
	Caller
	Subject string
}

// Summary describes one queue.
func (s *Service) Summary(ctx context.Context, caller Caller, subject string) (state.Summary, error) {
	return checked(ctx, caller.may(role.Count).queue(subject), s.routes.summary, queueQuery{Caller: caller, Subject: subject}, 0)
}

func readSummary(v *state.View, q queueQuery) (state.Summary, *problem.Refusal) {
	return v.Summary(q.Subject), nil
}

// A PeekQuery asks for a page of a queue's messages.
type PeekQuery struct {
	Caller
	Subject string
	States  state.State
	// Entity, if set, confines the page to that entity's messages.
	Entity string
	// Filter may have a Reason, but no position.
	Filter state.Filter
	// After is the Next of the page before, or empty.
	After string
	Max   int
}

func (q PeekQuery) target() string { return q.Subject }

// Peek returns a page of a queue's messages, and changes none of them.
func (s *Service) Peek(ctx context.Context, q PeekQuery) (state.Page, error) {
	k := q.may(role.Manage).queue(q.Subject).entity(q.Entity).filter(q.Filter, q.States).batch("max", q.Max)
	return checked(ctx, k, s.routes.peek, q, 0)
}

func readPage(v *state.View, q PeekQuery) (state.Page, *problem.Refusal) {
	if q.Filter.Reason != nil {
		return v.PeekReason(q.Subject, q.Entity, *q.Filter.Reason, q.After, q.Max)
	}
	return v.Peek(q.Subject, q.Entity, q.States, q.After, q.Max)
}

// A messageQuery asks for one message of a queue.
type messageQuery struct {
	Caller
	Subject, ID string
}

func (q messageQuery) target() string { return q.Subject }

// Message returns one of a queue's messages, as a peek shows it.
func (s *Service) Message(ctx context.Context, caller Caller, subject, id string) (state.Message, error) {
	q := messageQuery{Caller: caller, Subject: subject, ID: id}
	return checked(ctx, caller.may(role.Manage).queue(subject), s.routes.message, q, 0)
}

func readMessage(v *state.View, q messageQuery) (state.Message, *problem.Refusal) {
	return v.Message(q.Subject, q.ID)
}

// An idQuery asks about a message by its id alone. The state machine checks that the token may use its queue.
type idQuery struct {
	Caller
	ID string
}

// Find returns a message by its id alone, as a peek shows it.
func (s *Service) Find(ctx context.Context, caller Caller, id string) (state.Message, error) {
	return checked(ctx, caller.may(role.Manage), s.routes.find, idQuery{Caller: caller, ID: id}, 0)
}

func readFound(v *state.View, q idQuery) (state.Message, *problem.Refusal) {
	return v.Find(q.ID, q.Receive)
}

// Copies returns the other stored messages that one push made of the same message.
func (s *Service) Copies(ctx context.Context, caller Caller, id string) ([]state.Copy, error) {
	return checked(ctx, caller.may(role.Manage), s.routes.copies, idQuery{Caller: caller, ID: id}, 0)
}

func readCopies(v *state.View, q idQuery) ([]state.Copy, *problem.Refusal) {
	return v.Copies(q.ID, q.Receive)
}

// History returns what happened to one message.
func (s *Service) History(ctx context.Context, caller Caller, id string) (state.Events, error) {
	if err := caller.may(role.Manage).err; err != nil {
		return state.Events{}, err
	}
	ctxForTurn, cancel := context.WithTimeoutCause(ctx, dispatch.Patience, raft.ErrOverloaded)
	defer cancel()
	release, err := s.scanTurns.awaitHistory(ctxForTurn, caller.Project)
	if err != nil {
		return state.Events{}, err
	}
	defer release()
	return s.routes.history(ctx, idQuery{Caller: caller, ID: id}, 0)
}

func readHistory(v *state.View, q idQuery) (state.Events, *problem.Refusal) {
	return v.History(q.ID, q.Receive)
}
