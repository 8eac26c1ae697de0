package queue

import (
	"context"
	"fmt"
	"time"

	"github.com/busq/busq/log/limits"
	"github.com/busq/busq/log/role"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

// Remove deletes one message by its id.
func (s *Service) Remove(ctx context.Context, caller Caller, remove state.Remove) error {
	k := caller.may(role.Manage).queue(remove.Subject).filter(state.Filter{AsOf: remove.AsOf}, state.AnyState)
	_, err := checked(ctx, k, s.routes.remove, newChange(caller, remove), 0)
	if err == nil {
		s.counts.deleted.Add(1)
	}
	return err
}

// Purge deletes some of a queue's messages, and returns how many.
func (s *Service) Purge(ctx context.Context, caller Caller, purge state.Purge) (int64, error) {
	k := caller.may(role.Manage).queue(purge.Subject).entity(purge.Entity).filter(purge.Filter, purge.States)
	return checked(ctx, k, s.routes.purge, newChange(caller, purge), 0)
}

// servePurge proposes a purge until it is done. Only one with a filter takes more than one command.
func (s *Service) servePurge(ctx context.Context, call change[state.Purge], _ time.Duration) (int64, error) {
	var deleted int64
	for {
		result, err := s.propose(ctx, call.Caller, &call.Command)
		if err != nil && deleted > 0 {
			return 0, stoppedAfter("purge", deleted, err)
		}
		if err != nil {
			return 0, err
		}
		deleted += result.Count
		if result.Next == 0 {
			return deleted, nil
		}
		call.Command.From = result.Next
	}
}

// Redriven counts the messages that a redrive made ready, and those that it left dead because they had expired.
type Redriven struct{ Count, Expired int64 }

// Redrive makes dead messages ready.
func (s *Service) Redrive(ctx context.Context, caller Caller, redrive state.Redrive) (Redriven, error) {
	k := caller.may(role.Manage).queue(redrive.Subject).entity(redrive.Entity).filter(redrive.Filter, state.Dead).
		count("the number of ids", len(redrive.IDs), 0, limits.MaxBatch)
	return checked(ctx, k, s.routes.redrive, newChange(caller, redrive), 0)
}

// serveRedrive goes through the dead messages once, oldest first, in as many commands as that takes. A message that
// dies again meanwhile stays dead.
func (s *Service) serveRedrive(ctx context.Context, call change[state.Redrive], _ time.Duration) (Redriven, error) {
	var redriven Redriven
	for {
		result, err := s.propose(ctx, call.Caller, &call.Command)
		if err != nil && redriven.Count > 0 {
			return Redriven{}, stoppedAfter("redrive", redriven.Count, err)
		}
		if err != nil {
			return Redriven{}, err
		}
		redriven.Count += result.Count
		redriven.Expired += result.Expired
		if result.Next == 0 {
			return redriven, nil
		}
		call.Command.From = result.Next
	}
}

// stoppedAfter is the error of a call that failed between two of its commands. It does not wrap the cause, which
// would claim that nothing was applied.
func stoppedAfter(call string, messages int64, cause error) error {
	return fmt.Errorf("%w: the %s stopped after %d messages (%s)", raft.ErrOutcomeUnknown, call, messages, cause.Error())
}
