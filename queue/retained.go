package queue

import (
	"context"
	"time"

	"github.com/busq/busq/bus"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

// Retained values reach a subscription from its own node's log and state, not from the leader. So they come in order,
// once each, whatever becomes of leaders and links.

// catchUpLimit is how long a subscription waits for its node to apply an entry of the log.
const catchUpLimit = 5 * time.Second

// SubscribeRetained makes a subscription that starts with the newest message of each entity, in each matching queue
// that retains. The caller checks its patterns, as for any subscription.
func (s *Service) SubscribeRetained(ctx, life context.Context, caller bus.Caller, options bus.Options) (string, error) {
	// A value that was pushed before this call must be among the stored ones, so the node first applies all that the leader has.
	applied, err := s.routes.applied(ctx, Caller{}, 0)
	if err != nil {
		return "", err
	}
	if err := s.awaitEntry(ctx, applied); err != nil {
		return "", err
	}
	options.Retained = true
	return s.bus.Subscribe(ctx, life, caller, options)
}

func (s *Service) readApplied(*state.View, Caller) (uint64, *problem.Refusal) {
	return s.node.Applied(), nil
}

// awaitEntry returns once this node's state includes the log's entry with an index.
func (s *Service) awaitEntry(ctx context.Context, index uint64) error {
	ctx, cancel := context.WithTimeoutCause(ctx, catchUpLimit, raft.ErrUnavailable)
	defer cancel()
	return s.node.WaitApplied(ctx, index)
}

// A valueSource lets the bus read retained values from this node's state.
type valueSource struct{ *Service }

// LastOrder implements bus.ValueSource.
func (s valueSource) LastOrder(ctx context.Context, project string) (order uint64, err error) {
	// An entry that is being applied may have found that nobody hears its values, and so they must come from the state.
	if err := s.awaitEntry(ctx, s.applying.Load()); err != nil {
		return 0, err
	}
	s.view(project, 0, func(v *state.View) { order = v.LastOrder() })
	return order, nil
}

// ReadValues implements bus.ValueSource.
func (s valueSource) ReadValues(
	ctx context.Context, project, pattern string, after bus.ValuePosition, visit bus.ValueVisitor,
) (bus.ValuePosition, bool, error) {
	skew := s.node.Skew()
	var scratch []bus.Pushed
	visitStored := func(value *state.Announcement, pushedAt int64) bool {
		scratch = appendPushed(scratch[:0], value)
		return visit(scratch[0], time.UnixMilli(pushedAt-skew))
	}
	var reached state.ValuePosition
	var more bool
	err := s.scanTurns.run(ctx, project, "retained values", func() {
		s.view(project, s.node.Now(), func(v *state.View) {
			reached, more = v.Values(pattern, state.ValuePosition(after), visitStored)
		})
	})
	return bus.ValuePosition(reached), more, err
}
