// Command scale measures busq at size, on three local nodes with their defaults. It prints a Markdown table, and fails if
// a message is lost or a call fails. It needs Linux.
//
// Each scenario has a fresh cluster. Memory is the peak of the node that used the most, and disk is that of the fullest node.
package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/busq/busq/bench/harness/runner"
)

type scenario struct {
	name    string
	measure func(context.Context, *trial) error
}

func (s scenario) String() string { return s.name }

var scenarios = []scenario{
	{name: "backlog", measure: backlog},
	{name: "queues", measure: manyQueues},
	{name: "old-message", measure: func(ctx context.Context, t *trial) error { return oldMessages(ctx, t, false) }},
	{name: "old-message-down", measure: func(ctx context.Context, t *trial) error { return oldMessages(ctx, t, true) }},
	{name: "churn", measure: churn},
	{name: "expired-start", measure: expiredStart},
	{name: "polls", measure: waitingSubscribers},
	{name: "locks", measure: waitingLocks},
	{name: "statuses", measure: waitingStatuses},
	{name: "ordered", measure: ordered},
	{name: "history-cost", measure: historyCost},
	{name: "history-lookup", measure: historyLookup},
	{name: "upgrade", measure: upgrade},
	{name: "restart", measure: restartUnderLoad},
	{name: "tight-disk", measure: tightDisk},
	{name: "far-follower", measure: farFollower},
	{name: "distance", measure: distance},
	{name: "entities", measure: func(ctx context.Context, t *trial) error { return entityBacklog(ctx, t, false) }},
	{name: "one-entity", measure: func(ctx context.Context, t *trial) error { return entityBacklog(ctx, t, true) }},
	{name: "job-rates", measure: jobRates},
	{name: "replacements", measure: replacements},
	{name: "schedules", measure: schedules},
	{name: "plain-speed", measure: plainSpeed},
	{name: "bindings", measure: unmatchedBindings},
	{name: "retained", measure: retainedValues},
	{name: "screens", measure: manyScreens},
	{name: "singles", measure: singlyPushedBacklog},
	{name: "scattered", measure: scatteredDelays},
	{name: "children", measure: manyChildren},
	{name: "transfer", measure: transfer},
	{name: "link-distance", measure: distantLink},
	{name: "link-backlog", measure: linkBacklog},
	{name: "mqtt", measure: mqttBridge},
}

// settings are what every trial shares.
type settings struct {
	*runner.Runner
	table runner.Table
	// window is how long a rate is measured, in each of its rounds.
	window time.Duration
	rounds int
}

func main() { runner.Main(measureScale) }

func measureScale(ctx context.Context, r *runner.Runner) error {
	s := settings{Runner: r}
	chosen := scenarios
	runner.Choose(r, "scenarios", scenarios, &chosen)
	sizeList := r.Flags.String("size", "0.1,1", "the sizes to run at, as shares of the full size, which needs 12 GB of disk")
	r.Flags.DurationVar(&s.window, "window", 2*time.Second, "how long each round measures a rate")
	r.Flags.IntVar(&s.rounds, "rounds", 3, "how many rounds make a rate's median")
	if err := r.Parse(); err != nil {
		return err
	}
	if s.window <= 0 || s.rounds < 1 {
		return errors.New("-window and -rounds must be positive")
	}
	sizes, err := parseSizes(*sizeList)
	if err != nil {
		return err
	}

	s.table = runner.NewTable(r.Out, "scenario", "figure", "measured")
	for _, size := range sizes {
		for _, scenario := range chosen {
			t := &trial{settings: s, size: size}
			// The runner keeps the error of a failed trial.
			_ = r.Trial(ctx, fmt.Sprintf("%v at size %g", scenario, size), trialTimeout, func(ctx context.Context) error {
				return t.onFreshCluster(ctx, func() error { return scenario.measure(ctx, t) })
			})
		}
	}
	return nil
}

func parseSizes(list string) ([]float64, error) {
	var sizes []float64
	for text := range strings.SplitSeq(list, ",") {
		size, err := strconv.ParseFloat(text, 64)
		if valid := err == nil && size > 0 && size <= 1; !valid {
			return nil, fmt.Errorf("-size %q: give shares above 0 and up to 1, as in 0.1,1", text)
		}
		sizes = append(sizes, size)
	}
	return sizes, nil
}
