package workload

import (
	"context"
	"strconv"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/check"
	"github.com/busq/busq/bench/harness/rest"
)

// The ways in which a lane removes retained values, as a screen's notice names them.
const (
	removedByPurge  = "purged"
	removedByDelete = "deleted"
	removedByExpiry = "expired"
)

// A retained lane writes values to a queue whose policy has retain, while screens subscribe to it. The values of one
// entity are also removed.
type retained struct {
	check.Retained
	lane *Lane
}

func newRetained(l *Lane) (script, check.History) {
	r := &retained{lane: l}
	r.Fleeting = "c"
	r.RemovedBy = pick(l.random, removedByPurge, removedByDelete, removedByExpiry)
	return r, &r.Retained
}

func (r *retained) race(ctx context.Context) error {
	if err := r.lane.setPolicy(ctx, "q", wire.Policy{Retain: new(true)}); err != nil {
		return err
	}
	pace := pick(r.lane.random, 20*time.Millisecond, 200*time.Millisecond)
	return r.lane.race(ctx, pace, r.writer("a"), r.writer("b"), r.writer(r.Fleeting), r.watch, r.watch)
}

func (*retained) finish(context.Context) error { return nil }

// writer always uses an idempotency key, so that each value is stored before the next is pushed.
func (r *retained) writer(entity string) step {
	value := check.Value{Entity: entity}
	path := r.lane.path("q") + "/messages?entity=" + entity
	if entity == r.Fleeting && r.RemovedBy == removedByExpiry {
		path += "&expiry=20ms"
	}
	return func(ctx context.Context, c *client) error {
		value.Number++
		var pushed wire.Pushed
		call, err := c.call(ctx, r.lane.keyed(rest.Post(path, value.Number)), &pushed)
		if call.Outcome != check.Answered {
			return err
		}
		record(r.lane, &r.Writes, check.Write{Span: call.Span, Value: value})
		if entity != r.Fleeting || r.RemovedBy == removedByExpiry || c.random.IntN(2) == 0 {
			return nil
		}
		return r.remove(ctx, value, pushed.ID)
	}
}

// remove repeats the removal of a value until it is answered.
func (r *retained) remove(ctx context.Context, value check.Value, id string) error {
	path := r.lane.path("q") + "/messages/" + id
	if r.RemovedBy == removedByPurge {
		path = r.lane.path("q") + "?state=all&entity=" + value.Entity
	}
	// A repeat finds the message gone if an earlier attempt took effect.
	if err := r.lane.retry(ctx, rest.Delete(path), nil); err != nil && rest.Code(err) != wire.CodeNotFound {
		return err
	}
	if r.lane.target.Upgraded {
		record(r.lane, &r.Removals, value.Number)
	}
	return nil
}

func (r *retained) watch(ctx context.Context, c *client) error {
	made, polls, err := c.subscribe(ctx, "", wire.Subscribe{Patterns: []string{r.lane.subject("*")}, Retained: true})
	screen := check.Screen{Span: made}
	for _, poll := range polls {
		values, err := valuesIn(poll)
		if err != nil {
			return err
		}
		screen.Polls = append(screen.Polls, values)
		screen.Dropped += poll.Dropped
	}
	record(r.lane, &r.Screens, screen)
	return err
}

func valuesIn(poll wire.Poll) ([]check.Value, error) {
	var values []check.Value
	for _, m := range poll.Messages {
		value := check.Value{Entity: m.Entity, Removed: m.Removed}
		if value.Removed == "" {
			number, err := strconv.Atoi(string(m.Payload))
			if err != nil {
				return nil, err
			}
			value.Number = number
		}
		values = append(values, value)
	}
	return values, nil
}
