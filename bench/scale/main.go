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
	{"backlog", backlog},
	{"queues", manyQueues},
	{"old-message", func(ctx context.Context, t *trial) error { return oldMessages(ctx, t, false) }},
	{"old-message-down", func(ctx context.Context, t *trial) error { return oldMessages(ctx, t, true) }},
	{"churn", churn},
	{"expired-start", expiredStart},
	{"polls", waitingSubscribers},
	{"locks", waitingLocks},
	{"ordered", ordered},
	{"history-cost", historyCost},
	{"history-lookup", historyLookup},
	{"upgrade", upgrade},
	{"restart", restartUnderLoad},
	{"tight-disk", tightDisk},
	{"far-follower", farFollower},
	{"distance", distance},
	{"entities", func(ctx context.Context, t *trial) error { return entityBacklog(ctx, t, false) }},
	{"one-entity", func(ctx context.Context, t *trial) error { return entityBacklog(ctx, t, true) }},
	{"job-rates", jobRates},
	{"replacements", replacements},
	{"schedules", schedules},
	{"plain-speed", plainSpeed},
	{"bindings", unmatchedBindings},
	{"retained", retainedValues},
	{"screens", manyScreens},
	{"singles", singlyPushedBacklog},
	{"scattered", scatteredDelays},
	{"transfer", transfer},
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
