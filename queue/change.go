package queue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

// A change is a call that is just a command.
type change[C any] struct {
	Caller  Caller
	Command C
}

// serveChange proposes a change as it is, and answers with its count.
func serveChange[C any, P interface {
	*C
	state.Command
}](s *Service) route[change[C], int64] {
	return func(ctx context.Context, call change[C], _ time.Duration) (int64, error) {
		result, err := s.propose(ctx, call.Caller, P(&call.Command))
		if err != nil {
			return 0, err
		}
		return result.Count, nil
	}
}

func (s *Service) serveConfigure(ctx context.Context, call change[state.Configure], _ time.Duration) (state.Settings, error) {
	result, err := s.propose(ctx, call.Caller, &call.Command)
	if err != nil {
		return state.Settings{}, err
	}
	return result.Settings, nil
}

// serveRedrive goes through the dead once, oldest first, in as many commands as
// that takes. A message that dies again meanwhile stays dead.
func (s *Service) serveRedrive(ctx context.Context, call change[state.Redrive], _ time.Duration) (redriven Redriven, err error) {
	for {
		result, err := s.propose(ctx, call.Caller, &call.Command)
		if err != nil && redriven.Count > 0 {
			// Not wrapped: the cause alone would claim that nothing was applied.
			return Redriven{}, fmt.Errorf("%w: the redrive stopped after %d messages (%s)", raft.ErrOutcomeUnknown, redriven.Count, err.Error())
		}
		if err != nil {
			return Redriven{}, err
		}
		redriven = Redriven{redriven.Count + result.Count, redriven.Expired + result.Expired}
		if call.Command.From = result.Next; result.Next == 0 {
			return redriven, nil
		}
	}
}

// serveRedriveCount answers followers of the first release.
func (s *Service) serveRedriveCount(ctx context.Context, call change[state.Redrive], _ time.Duration) (int64, error) {
	redriven, err := s.serveRedrive(ctx, call, 0)
	return redriven.Count, err
}

// oldLeader reports whether a call that needs no new format was refused because the leader's binary lacks it.
func oldLeader(err error) bool { return hasCode(err, problem.CodeUpgradeNeeded) }

func hasCode(err error, code problem.Code) bool {
	problem, found := errors.AsType[*problem.Problem](err)
	return found && problem.Code == code
}
