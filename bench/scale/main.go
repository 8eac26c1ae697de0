// Command scale measures busq at size, on three local nodes with their defaults, and judges each figure against its
// limit. It prints a Markdown table, and fails if a limit is missed or a message is lost. It needs Linux.
//
// Each scenario has a fresh cluster. Memory is the peak of the hungriest node, and disk that of the fullest.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

type scenario struct {
	name string
	run  func(context.Context, *trial) error
}

var scenarios = []scenario{
	{"backlog", backlog},
	{"queues", manyQueues},
	{"old-message", func(ctx context.Context, t *trial) error { return oldMessages(ctx, t, false) }},
	{"old-message-down", func(ctx context.Context, t *trial) error { return oldMessages(ctx, t, true) }},
	{"churn", churn},
	{"expired-start", expiredStart},
	{"polls", func(ctx context.Context, t *trial) error { return longPolls(ctx, t, "subscribers", pollSubscription) }},
	{"locks", func(ctx context.Context, t *trial) error { return longPolls(ctx, t, "locks", pollQueue) }},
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
	{"transfer", transfer},
}

// settings are what every trial shares.
type settings struct {
	data, baseline string
	// window is how long a rate is measured, in each of its rounds.
	window time.Duration
	rounds int
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, arguments []string, out io.Writer) error {
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	var s settings
	flags := flag.NewFlagSet("scale", flag.ExitOnError)
	chosen := flags.String("scenarios", strings.Join(names, ","), "the scenarios to run")
	sizeList := flags.String("size", "0.1,1", "the sizes at which to run them, as shares of the full size")
	flags.StringVar(&s.data, "data", os.TempDir(), "where the nodes keep their data; the full size needs 12 GB")
	flags.StringVar(&s.baseline, "baseline", "", "the busq program that plain-speed compares with (default: the last release)")
	flags.DurationVar(&s.window, "window", 2*time.Second, "how long each round measures a rate")
	flags.IntVar(&s.rounds, "rounds", 3, "how many rounds make a rate's median")
	_ = flags.Parse(arguments) // exits on an error
	if s.window <= 0 || s.rounds < 1 || flags.NArg() > 0 {
		return errors.New("-window and -rounds must be positive, and there are no arguments: see -help")
	}

	var trials []*trial
	for text := range strings.SplitSeq(*sizeList, ",") {
		size, err := strconv.ParseFloat(text, 64)
		if valid := err == nil && size > 0 && size <= 1; !valid {
			return fmt.Errorf("-size %q: give shares above 0 and up to 1, as in 0.1,1", text)
		}
		for name := range strings.SplitSeq(*chosen, ",") {
			i := slices.Index(names, name)
			if i < 0 {
				return fmt.Errorf("%q is not one of %s", name, strings.Join(names, ","))
			}
			trials = append(trials, &trial{settings: s, scenario: scenarios[i], size: size, out: out})
		}
	}
	fmt.Fprint(out, "| scenario | figure | measured | limit | |\n| --- | --- | --- | --- | --- |\n")
	var failures error
	for _, t := range trials {
		if err := t.perform(ctx); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s at size %g: %w", t.name, t.size, err))
		}
		if ctx.Err() != nil {
			break
		}
	}
	return failures
}
