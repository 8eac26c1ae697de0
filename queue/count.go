package queue

import (
	"context"

	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/log/role"
	"github.com/busq/busq/queue/state"
)

// A CountQuery asks how many of a queue's messages a call with the same options would choose.
type CountQuery struct {
	Caller
	state.CountQuery
}

func (q CountQuery) target() string { return q.Subject }

// CountChosen counts some of a queue's messages, or as many of them as one call may read.
func (s *Service) CountChosen(ctx context.Context, q CountQuery) (state.Tally, error) {
	k := q.may(role.Manage).queue(q.Subject).entity(q.Entity).filter(q.Filter, q.States).period(q.Since, q.Until)
	return checked(ctx, k, s.routes.count, q, 0)
}

func readCount(v *state.View, q CountQuery) (state.Tally, *problem.Refusal) {
	return v.Count(q.CountQuery)
}

// A ReasonsQuery asks how many messages are dead under a pattern, by queue and reason.
type ReasonsQuery struct {
	Caller
	Pattern string `forwardedAs:"Subject"`
	Filter  state.Filter
	// After is the Next of the part before, or empty.
	After string
}

func (q ReasonsQuery) target() string { return q.Pattern }

// DeadReasons counts the dead messages under a pattern, or as many of them as one call may read.
func (s *Service) DeadReasons(ctx context.Context, q ReasonsQuery) (state.DeadReasons, error) {
	return checked(ctx, q.may(role.Manage).pattern(q.Pattern).filter(q.Filter, state.Dead), s.routes.deadReasons, q, 0)
}

func readDeadReasons(v *state.View, q ReasonsQuery) (state.DeadReasons, *problem.Refusal) {
	return v.DeadReasons(q.Pattern, q.Filter, q.After)
}

// maxPositionBytes is more than any position takes.
const maxPositionBytes = 64

// filter checks the filter of a call that chooses the messages in some states.
func (k *check) filter(filter state.Filter, states state.State) *check {
	if filter.Reason != nil {
		k.count("the length of reason", len(*filter.Reason), 0, MaxReasonBytes).
			require(states == state.Dead, "reason chooses among the dead; add state=dead")
	}
	return k.count("the length of as_of", len(filter.AsOf), 0, maxPositionBytes)
}

// period checks the times of the push by which a call chooses messages.
func (k *check) period(since, until int64) *check {
	return k.require(until == 0 || since <= until, "until is before since; give a later one")
}
