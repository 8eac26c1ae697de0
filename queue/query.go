package queue

import (
	"context"
	"errors"
	"time"

	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

// A query is a call that changes nothing. Each uses the fields that it needs.
type query struct {
	Caller
	// Subject may be a pattern.
	Subject, ID, After string
	States             state.State
	Since              int64
	Max                int
}

// Repeatable lets a query be sent again to the next leader.
func (query) Repeatable() bool { return true }

// queryRoute is raft.Route for a call that has no outcome to be unsure of.
func queryRoute[Answer any](format int, node *raft.Node, name string, serve route[query, Answer]) route[query, Answer] {
	call := raft.RouteSince(format, node, name, serve)
	return func(ctx context.Context, q query, wait time.Duration) (Answer, error) {
		answer, err := call(ctx, q, wait)
		if errors.Is(err, raft.ErrOutcomeUnknown) {
			err = raft.ErrUnavailable
		}
		return answer, err
	}
}

// A reading works out a query's answer from a view.
type reading[Answer any] = func(*state.View, query) (Answer, *state.Refusal)

// serveQuery makes a reading linearizable. It waits for an entry through the
// log, which proves that this node still leads and gives the time of the read,
// and it sweeps any queue that the reading finds to be behind that time.
func serveQuery[Answer any](s *Service, read reading[Answer]) route[query, Answer] {
	return func(ctx context.Context, q query, _ time.Duration) (answer Answer, err error) {
		now, err := s.node.Barrier(ctx)
		for err == nil {
			var refusal *state.Refusal
			var behind string
			s.view(q.Project, now, func(v *state.View) {
				answer, refusal = read(v, q)
				behind = v.Behind
			})
			if behind == "" {
				return answer, refused(refusal)
			}
			_, err = s.propose(ctx, q.Caller, &state.Sweep{Subject: behind})
		}
		return answer, err
	}
}

func (s *Service) readSettings(*state.View, query) (state.Settings, *state.Refusal) {
	return s.machine.Settings(), nil
}

func readPolicies(v *state.View, _ query) ([]state.Policy, *state.Refusal) { return v.Policies(), nil }

func readSummary(v *state.View, q query) (state.Summary, *state.Refusal) {
	return v.Summary(q.Subject), nil
}

func readListing(v *state.View, q query) (state.Listing, *state.Refusal) {
	return v.List(q.Subject, q.After, q.Max), nil
}

func readPage(v *state.View, q query) (state.Page, *state.Refusal) {
	return v.Peek(q.Subject, q.States, q.After, q.Max)
}

func readMessage(v *state.View, q query) (state.Message, *state.Refusal) {
	return v.Message(q.Subject, q.ID)
}

func readFound(v *state.View, q query) (state.Message, *state.Refusal) {
	return v.Find(q.ID, q.Receive)
}

func readHistory(v *state.View, q query) (state.Events, *state.Refusal) {
	return v.History(q.ID, q.Receive)
}

// nothingApplied rewords the failure of a barrier or a sweep. Whatever became of
// it, the caller's own command was not applied, and the next leader may try.
func nothingApplied(err error) error {
	if errors.Is(err, raft.ErrOutcomeUnknown) {
		return raft.ErrNotLeader
	}
	return err
}
