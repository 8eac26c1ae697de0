package main

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/busq/busq/bench/faults/check"
	"github.com/busq/busq/bench/faults/workload"
)

const (
	// stepForward counts as time that has passed, so it is shorter than all but the briefest of the lanes' deadlines.
	stepForward = 5 * time.Second
	stepBack    = -time.Hour
	// leapForward is so large a step that the cluster follows it only after minutes. leapSpan is how long it lasts, which
	// is long enough for the cluster to follow a smaller step.
	leapForward = 365 * 24 * time.Hour
	leapSpan    = followSpan + 3*time.Second
	// followSpan is how long the cluster waits before it follows a step of the wall clocks.
	followSpan = 10 * time.Second
)

// stepClock puts the victim's clock an hour ahead or behind.
func stepClock(_ context.Context, s injection) (func() error, error) {
	step := []time.Duration{-time.Hour, time.Hour}[s.random.IntN(2)]
	s.victim.machine().SetClock(s.clockOffset + step)
	return infallible(func() { s.victim.machine().SetClock(s.clockOffset) }), nil
}

// stepAllClocks moves every clock for good, and cuts the victim's power before the cluster follows the clocks.
func stepAllClocks(ctx context.Context, s injection) (func() error, error) {
	step := check.ClockStep{By: []time.Duration{stepForward, stepBack}[s.random.IntN(2)]}
	step.Start = workload.Now()
	s.clockOffset += step.By
	s.setAllClocks(s.clockOffset)
	wait(ctx, upTo(s.random, followSpan))
	s.victim.Kill()
	if err := restart(s.victim); err != nil {
		return nil, err
	}
	err := s.awaitSupervised(ctx, s.followsClocks)
	step.End = workload.Now()
	s.clockSteps = append(s.clockSteps, step)
	return nothingToHeal, err
}

// leapAllClocks puts every clock a year ahead for some seconds, and cuts the victim's power meanwhile. The cluster must
// not follow the clocks, so the judges are told nothing: they would see leases lapse and messages expire early.
func leapAllClocks(ctx context.Context, s injection) (func() error, error) {
	s.setAllClocks(s.clockOffset + leapForward)
	defer s.setAllClocks(s.clockOffset)
	untilPowerLoss := upTo(s.random, leapSpan)
	wait(ctx, untilPowerLoss)
	s.victim.Kill()
	err := restart(s.victim)
	wait(ctx, leapSpan-untilPowerLoss)
	return nothingToHeal, err
}

func (c *cluster) setAllClocks(offset time.Duration) {
	for _, n := range c.nodes {
		n.machine().SetClock(offset)
	}
}

// followsClocks returns an error unless cluster time is within a second of every member's wall clock.
func (c *cluster) followsClocks(ctx context.Context) error {
	// A node that is still starting goes by its own clock, and would report no offset.
	if err := c.whole(ctx); err != nil {
		return err
	}
	for _, n := range c.members() {
		seconds, err := c.metric(ctx, n, "busq_clock_offset_seconds")
		if err != nil {
			return err
		}
		if math.Abs(seconds) > 1 {
			return fmt.Errorf("the clock of %s is %g s from cluster time", n.id, seconds)
		}
	}
	return nil
}
