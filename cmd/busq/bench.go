package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench"
)

const benchHelp = `Put load on a running cluster, and report the rate and the latency.

Workloads:
  push-lock-delete  messages all the way through a queue (the default)
  push              pushes alone; the queue is emptied afterwards, off the clock
  request           requests on the bus, echoed by a responder on another node
  fan-out           sends on the bus to every subscriber; the rate counts deliveries

A run uses a subject of its own under "bench". It fails unless every acknowledged
message came out exactly once, unchanged. Progress goes to standard error.`

func newBenchCommand(connect func() (client.Config, error)) *cobra.Command {
	var (
		config            bench.Config
		duration, warmUp  = wire.Duration(10 * time.Second), wire.Duration(0)
		asJSON, noMerging bool
	)
	command := &cobra.Command{
		Use:   "bench [WORKLOAD]",
		Short: "Measure a running cluster",
		Long:  benchHelp,
		Example: `  busq bench --clients 4 --batch 100 --size 256
  busq bench push --clients 64 --batch 1 --rate 2000 --json`,
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: []string{string(bench.PushLockDelete), string(bench.Push), string(bench.Request), string(bench.FanOut)},
	}
	flags := command.Flags()
	flags.IntVar(&config.Clients, "clients", 4, "how many push, send or request at once")
	flags.IntVar(&config.Receivers, "receivers", 0, "how many consume or subscribe (default: as many as clients)")
	flags.IntVar(&config.Batch, "batch", 0, "messages in a call (default 100; 1 for request)")
	flags.IntVar(&config.Size, "size", 256, "bytes in a payload")
	flags.IntVar(&config.Rate, "rate", 0, "offer this many messages a second, and time each call from when it was due")
	flags.Int64Var(&config.Messages, "messages", 0, "stop after this many messages")
	flags.Var(&duration, "duration", "stop after this long, unless only --messages is given")
	flags.Var(&warmUp, "warm-up", "apply the load for this long before measuring")
	flags.BoolVar(&noMerging, "no-merging", false, "make each call an HTTP request of its own, as separate programs would")
	flags.BoolVar(&asJSON, "json", false, "print the result as JSON")

	command.RunE = func(command *cobra.Command, arguments []string) error {
		config.Workload = bench.PushLockDelete
		if len(arguments) > 0 {
			config.Workload = bench.Workload(arguments[0])
		}
		batch, receivers := 100, config.Clients
		if config.Workload == bench.Request {
			batch, receivers = 1, 1
		}
		config.Batch, config.Receivers = cmp.Or(config.Batch, batch), cmp.Or(config.Receivers, receivers)
		if config.WarmUp = time.Duration(warmUp); config.Messages == 0 || flags.Changed("duration") {
			config.Duration = time.Duration(duration)
		}
		config.Progress = func(p bench.Progress) {
			fmt.Fprintf(command.ErrOrStderr(), "%4.0fs  %s acknowledged, %s received\n",
				p.Elapsed.Seconds(), humanize.Comma(p.Acknowledged), humanize.Comma(p.Received))
		}

		cluster, err := connect()
		if err != nil {
			return err
		}
		cluster.NoMerging = noMerging
		target, err := bench.NewTarget(cluster)
		if err != nil {
			return err
		}
		config.Queue, config.Bus = target, target
		result, err := bench.Run(command.Context(), config)
		if err = cmp.Or(err, target.Close()); err != nil {
			return err
		}
		if asJSON {
			return json.NewEncoder(command.OutOrStdout()).Encode(result)
		}
		return printBenchResult(command.OutOrStdout(), result)
	}
	return command
}

func printBenchResult(out io.Writer, result bench.Result) error {
	unit := "messages"
	if result.Workload == bench.FanOut {
		unit = "deliveries"
	}
	fmt.Fprintf(out, "%s: %s %s a second\n", result.Workload, humanize.Comma(int64(result.PerSecond)), unit)
	fmt.Fprintf(out, "%s messages of %d bytes in %.2f s, in batches of %d; each came out exactly once\n\n",
		humanize.Comma(result.Messages), result.Size, result.Seconds, result.Batch)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "LATENCY (ms)\tP50\tP99\tP99.9\tMAX")
	row := func(name string, latency bench.Latency) {
		if latency.Max > 0 {
			fmt.Fprintf(table, "%s\t%.2f\t%.2f\t%.2f\t%.2f\n", name, latency.P50, latency.P99, latency.P999, latency.Max)
		}
	}
	row("call", result.Call)
	row("end to end", result.EndToEnd)
	return table.Flush()
}
