// Package runner is what the benchmark programs share: their common flags, the choice of what to run, trials on fresh
// clusters, and the tables that they print.
//
// A benchmark reports figures and ratios, and has no goals. It fails only if a message is lost or a call fails. The
// trials after a failed one still run.
package runner

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"iter"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/busq/busq/bench/harness"
)

// Nodes is the size of every cluster that a benchmark measures.
const Nodes = 3

// A Benchmark adds its own flags, calls Parse, and runs its trials.
type Benchmark func(ctx context.Context, r *Runner) error

// A Runner is one run of a benchmark program.
type Runner struct {
	Flags *flag.FlagSet
	// Out receives the report. Progress goes to the log.
	Out io.Writer
	// Data is the folder under which nodes keep their data.
	Data string

	arguments        []string
	binary, released string
	failures         error
}

// Main runs a benchmark as a program's main function, and exits with status 1 if it fails.
func Main(benchmark Benchmark) {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := Run(ctx, benchmark, os.Args[1:], os.Stdout)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		log.Fatal(err)
	}
}

// Run runs a benchmark with the given command line. It returns the benchmark's own error and those of its trials.
func Run(ctx context.Context, benchmark Benchmark, arguments []string, out io.Writer) error {
	r := &Runner{Flags: flag.NewFlagSet(filepath.Base(os.Args[0]), flag.ContinueOnError), Out: out, arguments: arguments}
	r.Flags.StringVar(&r.Data, "data", os.TempDir(), "where the nodes keep their data: a real disk, or syncing costs nothing")
	r.Flags.StringVar(&r.binary, "binary", "", "the busq program to measure (default: BUSQ_BIN, or this checkout's)")
	r.Flags.StringVar(&r.released, "released", "", "the earlier busq program to compare with (default: the last release)")
	err := benchmark(ctx, r)
	return errors.Join(r.failures, err, ctx.Err())
}

// Parse reads the command line, once the benchmark has added its flags.
func (r *Runner) Parse() error {
	if err := r.Flags.Parse(r.arguments); err != nil {
		return err
	}
	if r.Flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: see -help", r.Flags.Arg(0))
	}
	return nil
}

// Choose adds a flag that lists some of the items by name, with commas between the names. If the flag is given, Parse
// replaces *chosen with those items.
func Choose[T fmt.Stringer](r *Runner, name string, all []T, chosen *[]T) {
	var names []string
	for _, item := range all {
		names = append(names, item.String())
	}
	r.Flags.Func(name, fmt.Sprintf("the %s to run, of %s", name, strings.Join(names, ",")), func(list string) error {
		*chosen = nil
		for wanted := range strings.SplitSeq(list, ",") {
			i := slices.Index(names, wanted)
			if i < 0 {
				return fmt.Errorf("%q is not one of the %s", wanted, name)
			}
			*chosen = append(*chosen, all[i])
		}
		return nil
	})
}

// Binary returns the path of the busq program to measure.
func (r *Runner) Binary() (string, error) {
	if r.binary == "" {
		return harness.Binary()
	}
	return filepath.Abs(r.binary)
}

// Released returns the path of the earlier busq program to compare with.
func (r *Runner) Released() (string, error) {
	if r.released == "" {
		return harness.Released()
	}
	return filepath.Abs(r.released)
}

// Trial runs one measurement, and ends it after timeout if it is stuck. It returns the trial's error, which also makes
// the whole benchmark fail at its end. It runs nothing once ctx has ended.
func (r *Runner) Trial(ctx context.Context, name string, timeout time.Duration, measure func(context.Context) error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	startedAt := time.Now()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	log.Print(name)
	err := measure(ctx)
	if err != nil {
		log.Printf("  failed after %s: %v", time.Since(startedAt).Round(time.Second), err)
		r.failures = errors.Join(r.failures, fmt.Errorf("%s: %w", name, err))
	}
	return err
}

// OnCluster starts a fresh cluster of the program to measure, with its defaults, and removes it when work has returned.
func (r *Runner) OnCluster(ctx context.Context, work func(*harness.Cluster) error) (err error) {
	binary, err := r.Binary()
	if err != nil {
		return err
	}
	cluster, err := harness.Start(ctx, harness.Config{Nodes: Nodes, Binary: binary, Parent: r.Data})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	return work(cluster)
}

// InTurn yields the items with their indexes, starting one item later in each round. A noisy minute on the machine then
// falls on all of them alike.
func InTurn[T any](round int, items []T) iter.Seq2[int, T] {
	return func(yield func(int, T) bool) {
		for turn := range items {
			i := (round + turn) % len(items)
			if !yield(i, items[i]) {
				return
			}
		}
	}
}
