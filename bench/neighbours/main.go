// Command neighbours measures what heavy use of one queue does to the others, on three local nodes with their
// defaults. It prints a Markdown table, and fails if a limit is missed. It needs Linux.
//
// Each load of package heavy has a fresh cluster, and runs beside a small queue of its own project and one of another.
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
	"syscall"

	"github.com/busq/busq/bench/internal/heavy"
)

// settings are what every trial shares.
type settings struct {
	scale          float64
	data, profiles string
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if url := os.Getenv(probeURLVariable); url != "" {
		err = serveProbe(ctx, url, os.Getenv(probeTokenVariable))
	} else {
		err = run(ctx, os.Args[1:], os.Stdout)
	}
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, arguments []string, out io.Writer) error {
	var s settings
	flags := flag.NewFlagSet("neighbours", flag.ExitOnError)
	chosen := flags.String("loads", heavy.Names(), "the loads to run")
	binary := flags.String("binary", os.Getenv("BUSQ_BIN"), "the busq program to measure; this checkout's if empty")
	flags.Float64Var(&s.scale, "scale", 1, "the size of the loads, as a share of the full size")
	flags.StringVar(&s.data, "data", os.TempDir(), "where the nodes keep their data; the full size needs 10 GB")
	flags.StringVar(&s.profiles, "profiles", "", "a folder for each node's CPU and heap profiles, which cost some speed")
	_ = flags.Parse(arguments) // exits on an error
	if valid := s.scale > 0 && s.scale <= 1; !valid || flags.NArg() > 0 {
		return errors.New("-scale must be above 0 and at most 1, and there are no arguments: see -help")
	}
	loads, err := heavy.Choose(*chosen)
	if err != nil {
		return err
	}
	if err := os.Setenv("BUSQ_BIN", *binary); err != nil {
		return err
	}

	fmt.Fprintf(out, heading, s.scale)
	var failures error
	for _, load := range loads {
		found, err := s.try(ctx, load)
		if ctx.Err() != nil {
			return errors.Join(failures, ctx.Err())
		}
		if err = found.print(out, load.Title, err); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", load.Name, err))
		}
	}
	return failures
}
