package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/rest"
)

// stopTimeout is how long a node has to obey SIGTERM. A paused node never does.
const stopTimeout = 3 * time.Second

// releasedFormat is the newest format that the last release knows.
const releasedFormat = 2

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

// holdsFormatBack reports whether a node is the one that stays a member, on the last release, until the upgrade. The format
// rises by itself once every member runs this build, and after that no node can go back.
func (c *cluster) holdsFormatBack(n *node) bool { return n == c.nodes[0] && c.runsReleased(n) }

// victimThatMayLeave returns the victim, or another member if the victim is the node that holds the format back.
func (s injection) victimThatMayLeave() *node {
	if s.holdsFormatBack(s.victim) {
		return s.others(s.victim)[0]
	}
	return s.victim
}

// upgraded reports whether this build's format is in force, as it always is in a cluster that began on this build.
func (r *faultRun) upgraded() bool { return r.released == "" || r.figures.faults[upgrade.name] > 0 }

// upgradeFaults returns what a round adds to its deck while the upgrade is still to come. A round has more swaps than
// members, so that some node goes to this build and back.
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
		_ = n.process().Terminate(ctx) // The node may be paused or starting, and is then killed.
	}
	n.Kill()
}

// swapBinary restarts a node on the other program: this build or the last release.
func swapBinary(ctx context.Context, s injection) (func() error, error) {
	victim := s.victimThatMayLeave()
	s.stop(ctx, victim)
	if s.runsReleased(victim) {
		victim.process().Binary = s.current
	} else {
		victim.process().Binary = s.released
	}
	return nothingToHeal, restart(victim)
}

// upgradeCluster restarts the nodes on this build, one at a time. It does not wait for the last one, so the rise of the
// format races with the episode's other fault.
func upgradeCluster(ctx context.Context, s injection) (func() error, error) {
	for _, n := range slices.Backward(s.nodes) {
		if !s.runsReleased(n) {
			continue
		}
		if err := s.awaitWhole(ctx); err != nil {
			return nil, err
		}
		if err := s.wantFormat(ctx, releasedFormat); err != nil {
			return nil, fmt.Errorf("while %s runs the last release: %w", s.nodes[0].id, err)
		}
		s.stop(ctx, n)
		n.process().Binary = s.current
		if err := restart(n); err != nil {
			return nil, err
		}
	}
	return func() error {
		return s.awaitSupervised(ctx, func(ctx context.Context) error { return s.wantFormat(ctx, releasedFormat+1) })
	}, nil
}

// wantFormat returns an error unless every member says that the given format is in force.
func (c *cluster) wantFormat(ctx context.Context, want int) error {
	ctx, cancel := context.WithTimeout(ctx, recoveryTimeout)
	defer cancel()
	for _, n := range c.members() {
		var status wire.Cluster
		if err := c.api.Retry(ctx, []string{n.url}, rest.Get("/v1/cluster"), &status); err != nil {
			return err
		}
		if status.Format != want {
			return fmt.Errorf("%s has format %d in force, and should have format %d", n.id, status.Format, want)
		}
	}
	return nil
}
