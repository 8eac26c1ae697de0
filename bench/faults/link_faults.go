package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness/wan"
)

const (
	// longOutage is longer than every lease of the link, and than the 10 minutes that an idempotency key lasts.
	longOutage = 45 * time.Minute
	// outlastLease is longer than the lease of a link's run.
	outlastLease = 6 * time.Second
)

// A linkFault breaks something for about as long as hold, and heals it. The processes that it kills are started afterwards.
type linkFault struct {
	name string
	play func(r *linkRun, ctx context.Context, hold time.Duration) error
}

var linkDeck = []linkFault{
	{name: "kill -9 of one process of the link", play: (*linkRun).killOne},
	{name: "kill -9 of both processes, again and again", play: (*linkRun).killBothRepeatedly},
	{name: "pause of one process, past its lease", play: (*linkRun).pauseOne},
	{name: "power loss at the site", play: (*linkRun).cutSitesPower},
	{name: "power loss on the centre's leader", play: (*linkRun).cutLeadersPower},
	{name: "power loss on every node of the centre", play: (*linkRun).cutCentresPower},
	{name: "lost calls and answers", play: (*linkRun).loseCalls},
	{name: "full queue behind the outbox", play: (*linkRun).fillQueue},
	{name: "outage of 45 minutes, with a batch in doubt", play: (*linkRun).cutForLong},
}

func (r *linkRun) dealFaults(ctx context.Context, span time.Duration) error {
	for _, i := range r.random.Perm(len(linkDeck)) {
		f := linkDeck[i]
		fmt.Fprintln(r.journal, time.Now().Format("15:04:05.000"), f.name)
		if err := errors.Join(f.play(r, ctx, upTo(r.random, span)), r.startProcesses()); err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
		r.faults[f.name]++
		// The pause is sometimes long enough for the link to be at work again, and sometimes not.
		wait(ctx, upTo(r.random, 2*span))
	}
	return ctx.Err()
}

func (r *linkRun) killOne(ctx context.Context, hold time.Duration) error {
	r.kill(r.random.IntN(len(r.processes)))
	wait(ctx, hold)
	return nil
}

func (r *linkRun) killBothRepeatedly(ctx context.Context, hold time.Duration) error {
	for range 4 {
		r.kill(0)
		r.kill(1)
		if err := r.startProcesses(); err != nil {
			return err
		}
		wait(ctx, upTo(r.random, hold))
	}
	return nil
}

func (r *linkRun) pauseOne(ctx context.Context, hold time.Duration) error {
	process := r.processes[r.random.IntN(len(r.processes))]
	process.Pause()
	defer process.Resume()
	wait(ctx, outlastLease+hold)
	return nil
}

func (r *linkRun) cutPower(ctx context.Context, hold time.Duration, victims ...*node) error {
	heal, err := cutPower(func(injection) []*node { return victims })(ctx, injection{random: r.random})
	if err != nil {
		return err
	}
	wait(ctx, hold)
	return heal()
}

func (r *linkRun) cutSitesPower(ctx context.Context, hold time.Duration) error {
	return r.cutPower(ctx, hold, r.site.members()...)
}

func (r *linkRun) cutCentresPower(ctx context.Context, hold time.Duration) error {
	return r.cutPower(ctx, hold, r.centre.members()...)
}

func (r *linkRun) cutLeadersPower(ctx context.Context, hold time.Duration) error {
	search, cancel := context.WithTimeout(ctx, recoveryTimeout)
	defer cancel()
	leader, err := r.centre.leaderAmong(search, r.centre.members())
	if err != nil {
		return err
	}
	return r.cutPower(ctx, hold, leader)
}

// setPaths gives both of the link's paths a fault, and returns what heals them.
func (r *linkRun) setPaths(faulty wan.Conditions) (heal func()) {
	r.site.path.Set(faulty)
	r.centre.path.Set(faulty)
	return func() {
		r.site.path.Set(r.site.usual)
		r.centre.path.Set(r.centre.usual)
	}
}

func (r *linkRun) loseCalls(ctx context.Context, hold time.Duration) error {
	defer r.setPaths(wan.Conditions{RoundTrip: 20 * time.Millisecond, LostCalls: 0.05, LostAnswers: 0.25})()
	wait(ctx, outlastLease+hold)
	return nil
}

func (r *linkRun) fillQueue(ctx context.Context, hold time.Duration) error {
	if err := r.centre.setPolicy(ctx, wire.Policy{Pattern: "meter.limited.*", MaxMessages: new(int64(1))}); err != nil {
		return err
	}
	wait(ctx, outlastLease+hold)
	return r.centre.setPolicy(ctx, wire.Policy{Pattern: "meter.limited.*"})
}

// cutForLong cuts the link off from both clusters, which leaves its calls under way in doubt. It then moves both clusters'
// clocks on, and waits until they have followed. The calls that were held arrive after that.
func (r *linkRun) cutForLong(ctx context.Context, _ time.Duration) error {
	// Over a slow path, a batch is nearly always under way.
	r.setPaths(wan.Conditions{RoundTrip: 300 * time.Millisecond})
	wait(ctx, 2*time.Second)
	defer r.setPaths(wan.Conditions{Cut: true})()
	for _, e := range []*linkEnd{r.site, r.centre} {
		e.clockOffset += longOutage
		e.setAllClocks(e.clockOffset)
	}
	r.kill(r.random.IntN(len(r.processes)))
	return errors.Join(r.site.retry(ctx, r.site.followsClocks), r.centre.retry(ctx, r.centre.followsClocks))
}
