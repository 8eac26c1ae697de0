package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/rest"
)

// stopTimeout is how long a node has to obey SIGTERM. One that is paused never does.
const stopTimeout = 3 * time.Second

// releasedFormat is the newest that the last release knows.
const releasedFormat = 1

// startReleased has every node begin on the last release.
func (c *cluster) startReleased() (err error) {
	c.released, err = harness.Released()
	for _, n := range c.nodes {
		n.process().Binary = c.released
	}
	return err
}

func (c *cluster) runsReleased(n *node) bool {
	return c.released != "" && n.process().Binary == c.released
}

// upgraded is also true of a cluster that began on this build.
func (r *run) upgraded() bool { return r.released == "" || r.figures.faults[upgrade.name] > 0 }

// upgradeFaults are what a round adds to its deck while the upgrade is still to come. With more swaps than members,
// some node goes both ways.
func (c *cluster) upgradeFaults(now bool) []fault {
	if now {
		return []fault{upgrade}
	}
	return slices.Repeat([]fault{swap}, len(c.members())+1)
}

// stop ends a node, with SIGTERM or without warning.
func (s injection) stop(ctx context.Context, n *node) {
	if s.random.IntN(2) == 0 && n.Running() {
		ctx, cancel := context.WithTimeout(ctx, stopTimeout)
		defer cancel()
		_ = n.process().Terminate(ctx) // it may be paused or starting
	}
	n.Kill()
}

func swapBinary(ctx context.Context, s injection) (func() error, error) {
	s.stop(ctx, s.victim)
	if s.runsReleased(s.victim) {
		s.victim.process().Binary = s.current
	} else {
		s.victim.process().Binary = s.released
	}
	return infallible(func() {}), restart(s.victim)
}

// upgradeCluster puts this build on every node. The upgrade itself then races with the episode's other fault.
func upgradeCluster(ctx context.Context, s injection) (func() error, error) {
	for _, n := range s.nodes {
		if !s.runsReleased(n) {
			continue
		}
		s.stop(ctx, n)
		n.process().Binary = s.current
		if err := errors.Join(restart(n), s.awaitWhole(ctx)); err != nil {
			return nil, err
		}
	}
	members, upgraded := urls(s.members()), make(chan error, 1)
	go func() {
		ctx, cancel := context.WithTimeout(ctx, recoveryTimeout)
		defer cancel()
		upgraded <- harness.Await(ctx, func() error {
			var answer wire.Upgraded
			err := s.api.Insist(ctx, members, rest.Post("/v1/cluster/upgrade", nil), &answer)
			if err == nil && answer.Format <= releasedFormat {
				err = fmt.Errorf("the upgrade gave format %d", answer.Format)
			}
			return err
		})
	}()
	return func() error { return <-upgraded }, nil
}
