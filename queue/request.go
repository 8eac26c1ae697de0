package queue

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/busq/busq/log/limits"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/log/role"
	"github.com/busq/busq/queue/state"
)

// An Answer is how a queued request stands. It has no Payload while it waits.
type Answer struct {
	ID      string
	Payload []byte
	// By is the name of the token that answered.
	By string
	// Replayed and Replaced are copied from the answer to its push; see Pushed.
	Replayed bool
	Replaced int64
}

// Request pushes the call's one message as a queued request, and waits up to
// wait for its answer. The ID is set whenever the push succeeded, even beside
// an error, which is then rejected, no_reply or cancelled.
func (s *Service) Request(ctx context.Context, call PushCall, wait time.Duration) (Answer, error) {
	if err := call.may(role.Work).wait(wait).err; err != nil {
		return Answer{}, err
	}
	call.Route = pushRequest
	pushed, err := s.Push(ctx, call)
	if err != nil {
		return Answer{}, err
	}
	if wait == 0 && call.Key == "" { // Only the repeat of a keyed call can find an answer there already.
		return Answer{ID: pushed.IDs[0], Replaced: pushed.Replaced}, nil
	}
	answer, err := s.Answer(ctx, call.Caller, pushed.IDs[0], wait)
	answer.Replayed = pushed.Replayed
	answer.Replaced = pushed.Replaced
	if _, final := errors.AsType[*problem.Refusal](err); !final {
		err = nil // The request is stored, and its answer can be collected later.
	}
	return answer, err
}

// Answer collects the answer to a queued request, waiting up to wait for it. A
// request that ended without one gives the error rejected, no_reply or cancelled.
func (s *Service) Answer(ctx context.Context, caller Caller, id string, wait time.Duration) (Answer, error) {
	if err := caller.may(role.Work).wait(wait).err; err != nil {
		return Answer{ID: id}, err
	}
	outcome, err := s.routes.outcome(ctx, idQuery{Caller: caller, ID: id}, wait)
	switch {
	case err != nil:
		return Answer{ID: id}, err
	case outcome.Verdict == state.Rejected:
		detail := cmp.Or(outcome.Message, "request rejected")
		return Answer{ID: id}, &problem.Refusal{Code: problem.CodeRejected, Detail: detail, Details: outcome.Payload}
	case outcome.Verdict == state.Unanswered:
		return Answer{ID: id}, &problem.Refusal{Code: problem.CodeNoReply, Detail: outcome.Message}
	case outcome.Verdict == state.Cancelled:
		return Answer{ID: id}, &problem.Refusal{Code: problem.CodeCancelled, Detail: outcome.Message}
	default:
		return Answer{ID: id, Payload: outcome.Payload, By: outcome.By}, nil
	}
}

// outcomeKey is the name under which the correlator wakes the callers who wait for a queued request.
func outcomeKey(id string) string { return "queued/" + state.NativeID(id) }

func readOutcome(v *state.View, q idQuery) (state.Outcome, *problem.Refusal) {
	return v.Outcome(q.ID, q.Send)
}

func (s *Service) serveOutcome(ctx context.Context, q idQuery, wait time.Duration) (state.Outcome, error) {
	read := serveQuery(s, readOutcome, lookup)
	timer := time.NewTimer(wait)
	defer timer.Stop()
	for waiting := wait > 0; ; {
		woken, stop := s.bus.Correlator().Watch(outcomeKey(q.ID))
		outcome, err := read(ctx, q, 0)
		if err != nil || outcome.Verdict != state.Pending || !waiting {
			stop()
			return outcome, err
		}
		select {
		case <-woken:
		case <-timer.C:
			waiting = false
		case <-ctx.Done():
			stop()
			return outcome, context.Cause(ctx)
		}
		stop()
	}
}

// IsReplyTo reports whether a reply_to is the queue's rather than the bus's.
func IsReplyTo(replyTo string) bool { return state.IsReplyTo(replyTo) }

type replyCall struct {
	Caller
	ReplyTo string
	Outcome state.Outcome
}

// Repeatable holds because repeating a reply that succeeded succeeds.
func (replyCall) Repeatable() bool { return true }

// Reply stores the outcome of a queued request, which is Answered or Rejected,
// and deletes its message.
func (s *Service) Reply(ctx context.Context, caller Caller, replyTo string, outcome state.Outcome) error {
	k := caller.may(role.Work).payload(outcome.Payload, limits.MaxPayloadBytes)
	_, err := checked(ctx, k, s.routes.reply, replyCall{Caller: caller, ReplyTo: replyTo, Outcome: outcome}, 0)
	return err
}

func (s *Service) serveReply(ctx context.Context, call replyCall, _ time.Duration) (struct{}, error) {
	receipt := state.NewSeal(call.Project, s.epoch()).ReplyTo(call.ReplyTo)
	_, err := s.propose(ctx, call.Caller, &state.Reply{Receipt: receipt, Receive: call.Receive, Outcome: call.Outcome})
	return struct{}{}, err
}
