package workload

import (
	"context"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/check"
	"github.com/busq/busq/bench/harness/rest"
)

// A deaths lane lets messages die by release and by lapse, and redrives or moves them before and after their expiry.
type deaths struct {
	check.Deaths
	lane *Lane
}

func newDeaths(l *Lane) (script, check.History) {
	d := &deaths{lane: l, Deaths: check.Deaths{Queue: l.subject("q"), Shelter: l.subject("shelter"), OwnReasons: l.target.Upgraded}}
	return d, &d.Deaths
}

func (d *deaths) race(ctx context.Context) error {
	if err := d.lane.setPolicy(ctx, "q", wire.Policy{MaxAttempts: new(1)}); err != nil {
		return err
	}
	return d.lane.race(ctx, 400*time.Millisecond, d.push, d.fail, d.revive, func(ctx context.Context, c *client) error {
		return c.readInto(ctx, &d.Reads, "q", "shelter")
	})
}

func (d *deaths) finish(ctx context.Context) error {
	return d.lane.retryingClient().readInto(ctx, &d.Reads, "q", "shelter", "q")
}

func (d *deaths) push(ctx context.Context, c *client) error {
	draft := d.lane.draft("q", d.lane.unique(check.Text))
	// In the last release's format, a redriven or moved message vanishes at its expiry.
	if d.lane.target.Upgraded {
		draft.Expiry = new(wire.Duration(shortExpiry))
	}
	_, err := c.call(ctx, rest.Post("/v1/queues", wire.Batch{Messages: []wire.Draft{draft}}), nil)
	return err
}

// fail locks a message, and either releases it as dead or lets its lease lapse.
func (d *deaths) fail(ctx context.Context, c *client) error {
	var locked wire.Messages
	_, err := c.call(ctx, rest.Post(d.lane.path("q")+"/lock?lease=1s", nil), &locked)
	if err != nil || len(locked.Messages) == 0 || c.random.IntN(3) == 0 {
		return err
	}
	m, err := check.Identify(locked.Messages[0])
	if err != nil {
		return err
	}
	release := wire.Release{Receipts: []string{locked.Messages[0].Receipt}, Dead: true, Reason: d.lane.unique("reason")}
	call, err := c.call(ctx, rest.Post("/v1/locks/release", release), nil)
	record(d.lane, &d.Releases, check.Death{Call: call, Name: m.Name, Reason: release.Reason})
	if rest.Code(err) == wire.CodeLockLost {
		return nil // The lease lapsed first.
	}
	return err
}

// revive redrives the dead messages, or now and then moves them to the second queue.
func (d *deaths) revive(ctx context.Context, c *client) error {
	if c.random.IntN(4) == 0 {
		_, err := c.call(ctx, c.sometimesKeyed(rest.Post(d.lane.path("q")+"/move?state=dead&to="+d.Shelter, nil)), nil)
		return err
	}
	var redriven wire.Redriven
	call, err := c.call(ctx, rest.Post(d.lane.path("q")+"/redrive", nil), &redriven)
	if call.Outcome == check.Answered && redriven.Expired == 0 {
		record(d.lane, &d.Redrives, call.Span)
	}
	return err
}
