package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/neighbours/heavy"
)

const (
	// settleSpan outlasts the election timeout, so that an election which the last fault set off has begun by its end.
	settleSpan = 3 * time.Second
	// neighbourTimeout ends a heavy load that is stuck.
	neighbourTimeout = 3 * time.Minute
)

var errElection = errors.New("an election that no fault explains")

// runNeighbours runs the next few heavy loads, on a cluster that is whole and with no fault in force.
func (r *faultRun) runNeighbours(ctx context.Context) error {
	if r.load.neighbours == 0 {
		return nil
	}
	term, err := r.settledTerm(ctx)
	if err != nil {
		return err
	}
	for range r.load.neighbours {
		load := heavy.Loads[r.nextNeighbour%len(heavy.Loads)]
		r.nextNeighbour++
		if load.StallsLastRelease && !r.upgraded() {
			continue
		}
		if err := errors.Join(r.runNeighbour(ctx, load), r.wantTerm(ctx, term)); err != nil {
			return fmt.Errorf("under the heavy load %s: %w", load.Name, err)
		}
		r.figures.neighbours[load.Name]++
	}
	return nil
}

func (r *faultRun) runNeighbour(ctx context.Context, load heavy.Load) error {
	ctx, cancel := context.WithTimeout(ctx, neighbourTimeout)
	defer cancel()
	entry, err := r.leaderAmong(ctx, r.members())
	if err != nil {
		return err
	}
	if followers := r.others(entry); load.ThroughFollower && len(followers) > 0 {
		entry = followers[0]
	}
	r.note("heavy load %s: through %s", load.Name, entry.id)
	result, err := load.Run(ctx, heavy.Config{
		URL: entry.url, Token: r.token, Project: fmt.Sprint("heavy", r.nextNeighbour),
		Scale: r.load.neighbourScale, CleanUp: true,
	})
	return errors.Join(err, result.Err())
}

// settledTerm waits until the cluster has been whole in one term for settleSpan.
func (c *cluster) settledTerm(ctx context.Context) (term int, _ error) {
	ctx, cancel := context.WithTimeout(ctx, recoveryTimeout)
	defer cancel()
	for {
		if err := c.awaitWhole(ctx); err != nil {
			return 0, err
		}
		now, err := c.highestTerm(ctx)
		if err != nil || now == term {
			return term, err
		}
		term = now
		if harness.Sleep(ctx, settleSpan) != nil {
			return 0, fmt.Errorf("the elections did not end: %w", context.Cause(ctx))
		}
	}
}

func (c *cluster) wantTerm(ctx context.Context, want int) error {
	term, err := c.highestTerm(ctx)
	if err == nil && term != want {
		return fmt.Errorf("%w: the term went from %d to %d", errElection, want, term)
	}
	return err
}

func (c *cluster) highestTerm(ctx context.Context) (int, error) {
	return c.api.HighestTerm(ctx, urls(c.members()))
}
