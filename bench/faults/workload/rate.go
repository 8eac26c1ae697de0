package lanes

import (
	"context"
	"fmt"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/internal/judge"
	"github.com/busq/busq/bench/harness/rest"
)

type rate struct {
	judge.Rate
	lane *Lane
}

func newRate(l *Lane) feature {
	return &rate{lane: l, Rate: judge.Rate{Count: 8, Per: 2 * time.Second}}
}

func (r *rate) run(ctx context.Context) error {
	if err := r.lane.setRule(ctx, "policies", "q", wire.Policy{Rate: &wire.Rate{Count: int64(r.Count), Per: wire.Duration(r.Per)}}); err != nil {
		return err
	}
	return r.lane.race(ctx, 200*time.Millisecond, r.supply, r.handOut, r.handOut)
}

func (*rate) finish(context.Context) error { return nil }

// supply now and then empties the queue, which must not renew its allowance.
func (r *rate) supply(ctx context.Context, c *client) error {
	_, push := c.batch("q", 3, judge.Text)
	_, err := c.call(ctx, pick(c.random, push, push, push, rest.Delete(r.lane.path("q")+"?state=all")), nil)
	return err
}

func (r *rate) handOut(ctx context.Context, c *client) error {
	path := fmt.Sprintf("%s/%s?max=%d&wait=%s", r.lane.path(pick(c.random, "q", "*")), pick(c.random, "take", "lock"), 1+c.random.IntN(3), pick(c.random, "0s", "200ms"))
	var given wire.Messages
	call, err := c.call(ctx, rest.Post(path, nil), &given)
	if len(given.Messages) > 0 {
		record(r.lane, &r.HandOuts, judge.HandOut{Span: call.Span, Count: len(given.Messages)})
	}
	return err
}
