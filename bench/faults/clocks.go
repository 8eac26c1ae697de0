package main

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/busq/busq/bench/faults/history"
	"github.com/busq/busq/bench/faults/workload"
)

const (
	// A step forward counts as time that passed, so it is short of all but the lanes' briefest deadlines.
	stepForward, stepBack = 5 * time.Second, -time.Hour
	// followSpan is how long the cluster waits before it follows the wall clocks.
	followSpan = 10 * time.Second
)

var clockOffset = regexp.MustCompile(`(?m)^busq_clock_offset_seconds (.+)$`)

// A clockStep is a span of the histories' clock in which cluster time stepped.
type clockStep struct {
	from, to time.Duration
	forward  bool
}

func stepClock(_ context.Context, s injection) (func() error, error) {
	s.victim.machine().SetClock(s.clocks + time.Duration(2*s.random.IntN(2)-1)*time.Hour)
	return infallible(func() { s.victim.machine().SetClock(s.clocks) }), nil
}

// stepAllClocks moves every clock for good, and has the victim lose power before the cluster follows them.
func stepAllClocks(ctx context.Context, s injection) (func() error, error) {
	step, began := []time.Duration{stepForward, stepBack}[s.random.IntN(2)], workload.Now()
	s.clocks += step
	for _, n := range s.nodes {
		n.machine().SetClock(s.clocks)
	}
	workload.Sleep(ctx, upTo(s.random, followSpan))
	s.victim.Kill()
	if err := restart(s.victim); err != nil {
		return nil, err
	}
	err := s.awaitSupervised(ctx, s.followsClocks)
	s.clockSteps = append(s.clockSteps, clockStep{began, workload.Now(), step > 0})
	return infallible(func() {}), err
}

func (c *cluster) followsClocks(ctx context.Context) error {
	if err := c.whole(ctx); err != nil {
		return err // a node that is starting goes by its own clock
	}
	for _, n := range c.members() {
		var metrics string
		if err := c.probe(ctx, n, "/metrics", &metrics); err != nil {
			return err
		}
		found := clockOffset.FindStringSubmatch(metrics)
		if found == nil {
			return fmt.Errorf("%s has no metric for its clock", n.id)
		}
		if seconds, err := strconv.ParseFloat(found[1], 64); err != nil || math.Abs(seconds) > 1 {
			return fmt.Errorf("the clock of %s is %s s from cluster time", n.id, found[1])
		}
	}
	return nil
}

// allowForClockSteps tells the judges which calls' deadlines may have fallen early by the clients' clock.
func (c *cluster) allowForClockSteps(calls []history.Call) {
	for _, l := range c.clockSteps {
		for i, call := range calls {
			if l.forward && l.from <= call.Start && call.Start <= l.to {
				calls[i].Leap = stepForward
			}
		}
	}
}
