package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/bench/load"
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/words"
)

const defaultBenchBatch = 100

const benchHelp = `Put load on a running cluster, and report the rate and the latency.

Workloads:
  push-lock-delete  messages all the way through a queue (the default)
  push              pushes alone; emptying the queue afterwards is not timed
  request           requests on the bus, echoed by a responder on another node
  fan-out           sends on the bus to every subscriber; the rate counts deliveries

A run uses a subject of its own under "bench". It fails unless every acknowledged
message came out exactly once, unchanged. Progress goes to standard error.`

func (a *app) benchCommand() *cobra.Command {
	var (
		config    load.Config
		noMerging bool
	)
	command := &cobra.Command{
		Use:   "bench [WORKLOAD]",
		Short: "Measure a running cluster",
		Long:  benchHelp,
		Example: `  busq bench --clients 4 --batch 100 --size 256
  busq bench push --clients 64 --batch 1 --rate 2000 --json`,
		Args:      argumentCount(0, 1),
		ValidArgs: []string{string(load.PushLockDelete), string(load.Push), string(load.Request), string(load.FanOut)},
	}
	flags := command.Flags()
	positiveFlag(flags, &config.Clients, "clients", 4, "how many push, send or request at once")
	positiveFlag(flags, &config.Receivers, "receivers", 0, "how many consume or subscribe (default: as many as clients)")
	positiveFlag(flags, &config.Batch, "batch", 0, "messages in a call (default 100; 1 for request)")
	positiveFlag(flags, &config.Size, "size", 256, "bytes in a payload")
	positiveFlag(flags, &config.Rate, "rate", 0, "offer this many messages a second, and time each call from when it was due")
	flags.Int64Var(&config.Messages, "messages", 0, "stop after this many messages")
	positiveDurationFlag(flags, &config.Duration, "duration", 10*time.Second,
		"stop after this long; with --messages, only if given")
	durationFlag(flags, &config.WarmUp, "warm-up", 0, "apply the load for this long before measuring")
	flags.BoolVar(&noMerging, "no-merging", false, "make each call an HTTP request of its own, as separate programs would")

	command.RunE = func(command *cobra.Command, arguments []string) error {
		config.Workload = load.PushLockDelete
		if len(arguments) > 0 {
			config.Workload = load.Workload(arguments[0])
		}
		if config.Workload == load.Request {
			config.Batch = cmp.Or(config.Batch, 1)
			config.Receivers = cmp.Or(config.Receivers, 1)
		}
		config.Batch = cmp.Or(config.Batch, defaultBenchBatch)
		config.Receivers = cmp.Or(config.Receivers, config.Clients)
		if config.Messages > 0 && !flags.Changed("duration") {
			config.Duration = 0
		}
		config.Progress = func(p load.Progress) {
			a.note("%4.0fs  %s acknowledged, %s received", p.Elapsed.Seconds(), humanize.Comma(p.Acknowledged),
				humanize.Comma(p.Received))
		}
		cluster, err := a.connection.config()
		if err != nil {
			return err
		}
		cluster.NoMerging = noMerging
		result, err := runBench(command.Context(), cluster, config)
		if err != nil {
			return err
		}
		if a.json {
			return a.object(result)
		}
		return a.benchResult(result)
	}
	return command
}

func runBench(ctx context.Context, cluster client.Config, config load.Config) (load.Result, error) {
	target, err := load.NewTarget(cluster)
	if err != nil {
		return load.Result{}, failure.Usage("%v", err)
	}
	config.Queue = target
	config.Bus = target
	ctx, stop := interruptible(ctx) // An interrupted run still purges its queue.
	defer stop()
	result, err := load.Run(ctx, config)
	if errors.Is(err, load.ErrConfig) {
		err = failure.Usage("%v", err)
	}
	return result, cmp.Or(ctx.Err(), err, target.Close())
}

func (o *output) benchResult(result load.Result) error {
	unit := "messages"
	if result.Workload == load.FanOut {
		unit = "deliveries"
	}
	rows := [][]any{{"LATENCY (ms)", "P50", "P99", "P99.9", "MAX"}}
	row := func(name string, latency load.Latency) {
		if latency.Max > 0 {
			rows = append(rows, []any{name, latency.P50, latency.P99, latency.P999, latency.Max})
		}
	}
	row("call", result.Call)
	row("end to end", result.EndToEnd)
	err := o.line("%s: %s %s a second\n%s of %d bytes in %.2f s, in batches of %d; each came out exactly once\n",
		result.Workload, humanize.Comma(int64(result.PerSecond)), unit,
		words.Count(result.Messages, "message"), result.Size, result.Seconds, result.Batch)
	return errors.Join(err, o.table(rows))
}
