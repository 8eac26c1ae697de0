package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/cmd/busq/internal/bulk"
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/words"
)

func (a *app) queueRedriveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "redrive PATTERN [ID...]",
		Short: "Make dead messages ready again: all, or those named",
		Example: `  busq queue redrive jobs.resize
  busq queue redrive 'jobs.>'`,
		Args: argumentCount(1, math.MaxInt),
	}
	var options client.RedriveOptions
	command.Flags().BoolVar(&options.Expired, "expired", false, "also those past their expiry, which is cleared")
	entityFlag(command.Flags(), &options.Entity)
	reasonFlag(command.Flags(), &options.Reason)
	asOfFlag(command.Flags(), &options.AsOf)
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		dead, err := bulk.Select(c, arguments[0], wire.StateDead)
		if err != nil {
			return err
		}
		batches := slices.Collect(slices.Chunk(arguments[1:], client.MaxBatch))
		if len(batches) == 0 {
			batches = [][]string{nil} // A call with no ids redrives all the dead.
		} else if !subject.IsLiteral(arguments[0]) {
			return failure.Usage("ids go with one queue, not a pattern; 'busq queue find ID' names it")
		}
		ctx, stop := interruptible(ctx)
		defer stop()
		var expired atomic.Int64
		redriven, err := dead.ChangeQueues(ctx, "redriving", func(queue string) (n int64, err error) {
			for _, ids := range batches {
				batch := options
				batch.IDs = ids
				report, err := c.RedriveReport(ctx, queue, batch)
				if err != nil {
					return n, err
				}
				n += report.Redriven
				expired.Add(report.Expired)
			}
			return n, nil
		})
		if err != nil {
			return bulk.Unfinished(err, "Redrove", redriven, "repeat the command")
		}
		left := ""
		if expired.Load() > 0 {
			left = fmt.Sprintf(" Left %s dead; --expired redrives those too.", words.Count(expired.Load(), "expired message"))
		}
		result := wire.Redriven{Redriven: redriven, Expired: expired.Load()}
		return a.done(result, "Redrove %s in %s.%s", words.Count(redriven, "message"), arguments[0], left)
	})
	return command
}
