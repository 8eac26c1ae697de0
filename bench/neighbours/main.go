// Command neighbours measures what heavy use of one queue does to the others, on three local nodes with their
// defaults. It prints a Markdown table, and fails if a message is lost or a call fails. It needs Linux.
//
// Each load of package heavy has a fresh cluster, and runs beside a small queue of its own project and one of another.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/busq/busq/bench/harness/runner"
	"github.com/busq/busq/bench/neighbours/heavy"
)

// settings are what every trial shares.
type settings struct {
	*runner.Runner
	size     float64
	profiles string
}

func main() { runner.Main(measureNeighbours) }

func measureNeighbours(ctx context.Context, r *runner.Runner) error {
	if url := os.Getenv(probeURLVariable); url != "" {
		return serveProbe(ctx, url, os.Getenv(probeTokenVariable))
	}
	s := settings{Runner: r}
	loads := heavy.Loads
	runner.Choose(r, "loads", heavy.Loads, &loads)
	r.Flags.Float64Var(&s.size, "size", 1, "the size of the loads, as a share of the full size, which needs 10 GB of disk")
	r.Flags.StringVar(&s.profiles, "profiles", "", "a folder for each node's CPU and heap profiles, which cost some speed")
	if err := r.Parse(); err != nil {
		return err
	}
	if valid := s.size > 0 && s.size <= 1; !valid {
		return errors.New("-size must be above 0 and at most 1")
	}

	fmt.Fprintf(r.Out, "At size %g. A small queue's figures are the p99 of a push, and of its arrival at a worker, in ms.\n",
		s.size)
	table := runner.NewTable(r.Out, columns...)
	for _, load := range loads {
		// A failed trial has its row too, and the runner keeps its error.
		_ = r.Trial(ctx, load.Name, trialTimeout, func(ctx context.Context) error {
			found := s.try(ctx, load)
			table.Row(found.cells(load.Title)...)
			return found.err()
		})
	}
	return nil
}
