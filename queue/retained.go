package queue

import (
	"context"
	"time"

	"github.com/busq/busq/bus"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

// Retained values reach a subscription from its own node's log, not from the leader. So they come in order, once
// each, whatever becomes of leaders and links.

// catchUpLimit is how long a new subscription waits for its node to apply what the leader has.
const catchUpLimit = 5 * time.Second

// SubscribeRetained makes a subscription that starts with the newest message of each entity, in each matching queue
// that retains. The caller checks its patterns, as for any subscription.
func (s *Service) SubscribeRetained(ctx, life context.Context, caller bus.Caller, options bus.Options) (string, error) {
	return s.bus.SubscribeRetained(ctx, life, caller, options, func(values *bus.Values) error {
		// Whatever was applied before the subscription could hear it is then in the state.
		if err := s.catchUp(ctx); err != nil {
			return err
		}
		return s.inTurn(ctx, caller.Project, scanning, func() {
			s.view(caller.Project, s.node.Now(), func(v *state.View) {
				values.Through, values.Left = v.Retained(values.Patterns, bus.MaxValues, func(value *state.Announcement, pushedAt int64) bool {
					return values.Add(appendPushed(nil, value)[0], time.UnixMilli(pushedAt-s.node.Skew()))
				})
			})
		})
	})
}

// catchUp returns once this node has applied all that was committed before the call.
func (s *Service) catchUp(ctx context.Context) error {
	applied, err := s.routes.applied(ctx, Caller{}, 0)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, catchUpLimit, raft.ErrUnavailable)
	defer cancel()
	return s.node.WaitApplied(ctx, applied)
}

func (s *Service) readApplied(*state.View, Caller) (uint64, *problem.Refusal) {
	return s.node.Applied(), nil
}
