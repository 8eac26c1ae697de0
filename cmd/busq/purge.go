package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
)

func (a *app) queuePurgeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "purge PATTERN --state STATE",
		Short: "Delete the messages of a queue, or of all under a pattern",
		Example: `  busq queue purge jobs.resize --state dead
  busq queue purge 'test.>' --state all
  busq queue purge reminders --state delayed --entity cart-7 --yes`,
		Args: between(1, 1),
	}
	var state wire.State
	var entity string
	choiceFlag(command, &state, "state", states, "the `STATE` of the messages to delete")
	cobra.CheckErr(command.MarkFlagRequired("state"))
	entityFlag(command.Flags(), &entity, "only this `ENTITY`'s messages")
	consent := a.consentFor(command)
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
		doomed, err := selectMessages(c, arguments[0], state)
		if err != nil {
			return err
		}
		if err := askToPurge(ctx, consent, doomed, entity); err != nil {
			return err
		}
		ctx, stop := interruptible(ctx)
		defer stop()
		deleted, err := doomed.empty(ctx, "purging", func(queue string) (int64, error) {
			if entity != "" {
				return c.PurgeEntity(ctx, queue, entity, state)
			}
			return c.Purge(ctx, queue, state)
		})
		if err != nil {
			return unfinished(err, "Deleted", deleted, "repeat the command")
		}
		return a.done(wire.Purged{Deleted: deleted}, "Deleted %s from %s.", count(deleted, "message"), doomed.pattern)
	})
	return command
}

func askToPurge(ctx context.Context, consent *consent, doomed selection, entity string) error {
	kind := strings.TrimSpace(string(narrowed(doomed.state)) + " message")
	if consent.given || entity != "" {
		return consent.ask("delete every %s of the entity %q from %s", kind, entity, doomed.pattern)
	}
	n, err := doomed.count(ctx)
	if err != nil {
		return err
	}
	return consent.ask("delete %s from %s", count(n, kind), doomed.pattern)
}

// unfinished is the error of a purge, a redrive or a move, whose last call may have done more than it could report.
func unfinished(err error, verb string, done int64, remedy string) error {
	if status := exitStatus(err); status == exitInterrupted || status == exitUnknown {
		return stoppedAfter(err, fmt.Sprintf("%s %s, and perhaps more", verb, count(done, "message")), remedy)
	} else if done > 0 {
		return stoppedAfter(err, verb+" "+count(done, "message"), remedy)
	}
	return err
}

func (a *app) queueRedriveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "redrive PATTERN [ID...]",
		Short: "Make dead messages ready again: all, or those named",
		Example: `  busq queue redrive jobs.resize
  busq queue redrive 'jobs.>'`,
		Args: between(1, math.MaxInt),
	}
	var options client.RedriveOptions
	command.Flags().BoolVar(&options.Expired, "expired", false, "also those past their expiry, which is cleared")
	entityFlag(command.Flags(), &options.Entity, "only this `ENTITY`'s messages")
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
		dead, err := selectMessages(c, arguments[0], wire.StateDead)
		if err != nil {
			return err
		}
		batches := slices.Collect(slices.Chunk(arguments[1:], client.MaxBatch))
		if len(batches) == 0 {
			batches = [][]string{nil} // no ids means all the dead
		} else if !subject.IsLiteral(dead.pattern) {
			return usage("ids go with one queue, not a pattern; 'busq queue find ID' names it")
		}
		ctx, stop := interruptible(ctx)
		defer stop()
		var expired atomic.Int64
		redriven, err := dead.empty(ctx, "redriving", func(queue string) (n int64, err error) {
			for _, ids := range batches {
				report, err := c.RedriveReport(ctx, queue, client.RedriveOptions{IDs: ids, Expired: options.Expired, Entity: options.Entity})
				if err != nil {
					return n, err
				}
				n += report.Redriven
				expired.Add(report.Expired)
			}
			return n, nil
		})
		if err != nil {
			return unfinished(err, "Redrove", redriven, "repeat the command")
		}
		left := ""
		if expired.Load() > 0 {
			left = fmt.Sprintf(" Left %s dead; --expired redrives those too.", count(expired.Load(), "expired message"))
		}
		return a.done(wire.Redriven{Redriven: redriven, Expired: expired.Load()}, "Redrove %s in %s.%s", count(redriven, "message"), dead.pattern, left)
	})
	return command
}
