package workload

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/check"
	"github.com/busq/busq/bench/harness/rest"
)

// maxPolls keeps screens short, since it is their start that races with the writers.
const maxPolls = 8

// A retained lane writes values to a queue whose policy has retain, while screens subscribe to it.
type retained struct {
	check.Retained
	lane *Lane
}

func newRetained(l *Lane) (script, check.History) {
	r := &retained{lane: l}
	return r, &r.Retained
}

func (r *retained) race(ctx context.Context) error {
	if err := r.lane.setPolicy(ctx, "q", wire.Policy{Retain: new(true)}); err != nil {
		return err
	}
	return r.lane.race(ctx, pick(r.lane.random, 20*time.Millisecond, 200*time.Millisecond), r.writer("a"), r.writer("b"),
		r.watch, r.watch)
}

func (*retained) finish(context.Context) error { return nil }

// writer always has a key, so that each value is stored before the next is pushed.
func (r *retained) writer(entity string) step {
	value := check.Value{Entity: entity}
	return func(ctx context.Context, c *client) error {
		value.Number++
		call, err := c.call(ctx, r.lane.keyed(rest.Post(r.lane.path("q")+"/messages?entity="+entity, value.Number)), nil)
		if call.Outcome == check.Answered {
			record(r.lane, &r.Writes, check.Write{Span: call.Span, Value: value})
		}
		return err
	}
}

func (r *retained) watch(ctx context.Context, c *client) error {
	var made wire.Subscribed
	call, err := c.call(ctx, rest.Post("/v1/subscriptions", wire.Subscribe{
		Patterns: []string{r.lane.subject("*")}, Retained: true,
	}), &made)
	if call.Outcome != check.Answered {
		return err
	}
	path := "/v1/subscriptions/" + made.ID
	screen := check.Screen{Span: call.Span}
	err = listen(ctx, c, path, &screen)
	record(r.lane, &r.Screens, screen)
	if err == nil {
		_, err = c.call(ctx, rest.Delete(path), nil)
	}
	if rest.Code(err) == wire.CodeSubscriptionGone {
		return nil // The subscription ended with its node.
	}
	return err
}

func listen(ctx context.Context, c *client, path string, screen *check.Screen) error {
	var cursor uint64
	for range 1 + c.random.IntN(maxPolls) {
		var poll wire.Poll
		call, err := c.call(ctx, rest.Get(fmt.Sprintf("%s/messages?max=1000&wait=200ms&after=%d", path, cursor)), &poll)
		if call.Outcome != check.Answered {
			return err
		}
		values := make([]check.Value, len(poll.Messages))
		for i, m := range poll.Messages {
			values[i].Entity = m.Entity
			values[i].Number, err = strconv.Atoi(string(m.Payload))
			if err != nil {
				return err
			}
		}
		screen.Polls = append(screen.Polls, values)
		screen.Dropped = screen.Dropped + poll.Dropped
		cursor = poll.Cursor
	}
	return nil
}
