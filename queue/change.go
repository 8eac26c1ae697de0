package queue

import (
	"context"
	"errors"
	"time"

	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue/state"
)

// A change is a call that is just a command.
type change[C any] struct {
	Caller  Caller
	Command C
}

func newChange[C any](caller Caller, command C) change[C] {
	return change[C]{Caller: caller, Command: command}
}

// serveChange proposes a change as it is, and answers with the count in its result.
func serveChange[C any, P interface {
	*C
	state.Command
}](s *Service) leaderCall[change[C], int64] {
	return func(ctx context.Context, call change[C], _ time.Duration) (int64, error) {
		result, err := s.propose(ctx, call.Caller, P(&call.Command))
		if err != nil {
			return 0, err
		}
		return result.Count, nil
	}
}

func hasCode(err error, code problem.Code) bool {
	cause, found := errors.AsType[*problem.Problem](err)
	return found && cause.Code == code
}
