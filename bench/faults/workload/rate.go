package workload

import (
	"context"
	"fmt"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/check"
	"github.com/busq/busq/bench/harness/rest"
)

// A rate lane takes and locks from a queue that has a rate limit.
type rate struct {
	check.Rate
	lane *Lane
}

func newRate(l *Lane) (script, check.History) {
	r := &rate{lane: l, Rate: check.Rate{Count: 8, Per: 2 * time.Second}}
	return r, &r.Rate
}

func (r *rate) race(ctx context.Context) error {
	limit := wire.Rate{Count: int64(r.Count), Per: wire.Duration(r.Per)}
	if err := r.lane.setPolicy(ctx, "q", wire.Policy{Rate: &limit}); err != nil {
		return err
	}
	return r.lane.race(ctx, 200*time.Millisecond, r.supply, r.handOut, r.handOut)
}

func (*rate) finish(context.Context) error { return nil }

// supply pushes, and now and then purges the queue. A purge must not reset the queue's rate limit.
func (r *rate) supply(ctx context.Context, c *client) error {
	_, push := c.batch("q", 3, check.Text)
	_, err := c.call(ctx, pick(c.random, push, push, push, rest.Delete(r.lane.path("q")+"?state=all")), nil)
	return err
}

func (r *rate) handOut(ctx context.Context, c *client) error {
	queue := r.lane.path(pick(c.random, "q", "*"))
	path := fmt.Sprintf("%s/%s?max=%d&wait=%s", queue, pick(c.random, "take", "lock"), 1+c.random.IntN(3),
		pick(c.random, "0s", "200ms"))
	var given wire.Messages
	call, err := c.call(ctx, rest.Post(path, nil), &given)
	if len(given.Messages) > 0 {
		record(r.lane, &r.HandOuts, check.HandOut{Span: call.Span, Count: len(given.Messages)})
	}
	return err
}
