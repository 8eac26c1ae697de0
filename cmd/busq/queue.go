package main

import (
	"context"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/bulk"
)

var states = []wire.State{wire.StateReady, wire.StateLocked, wire.StateDelayed, wire.StateDead, wire.StateAll}

func (a *app) queueCommand() *cobra.Command {
	command := parentCommand("queue", "Look into queues; purge, redrive, move, export and import messages",
		a.queueListCommand(), a.queueShowCommand(), a.queuePeekCommand(), a.queueFindCommand(),
		a.queueCountCommand(), a.queueReasonsCommand(), a.queueCopiesCommand(),
		a.queueDeleteCommand(), a.queuePurgeCommand(), a.queueRedriveCommand(), a.queueMoveCommand(), a.queueExportCommand())
	for _, subcommand := range command.Commands() {
		subcommand.ValidArgsFunction = a.completeQueue
	}
	command.AddCommand(a.queueImportCommand())
	return command
}

func (a *app) queueListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "list [PATTERN]",
		Short: "List the queues that hold something",
		Example: `  busq queue list 'jobs.>'
  busq queue list --state dead`,
		Args: argumentCount(0, 1),
	}
	var state wire.State
	choiceFlag(command, &state, "state", states, "only queues that hold a message in this `STATE`")
	pager := a.pagerFor(command)
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		pattern := patternOrAll(arguments)
		queues, err := gather(pager, func(page client.Page) ([]wire.Queue, *string, error) {
			answer, err := c.QueuesHolding(ctx, pattern, bulk.StateFilter(state), page)
			return answer.Queues, answer.Next, err
		})
		if err != nil {
			return err
		}
		none := strings.TrimSpace("No queue under "+pattern+" holds anything "+string(bulk.StateFilter(state))) + "."
		return list(a.output, queues, none,
			[]any{"SUBJECT", "READY", "LOCKED", "DELAYED", "DEAD", "SIZE", "OLDEST", "AVAILABLE", "HELD BY"},
			func(q wire.Queue) []any {
				size := humanize.IBytes(uint64(q.Bytes))
				return []any{
					q.Subject, q.Ready, q.Locked, q.Delayed, q.Dead, size, age(q.OldestReadyAt), optional(q.Available), heldBy(q),
				}
			}, "HELD BY")
	})
	return command
}

// heldBy returns the reasons why some of a queue's ready messages cannot be locked now. It is empty if all can.
func heldBy(q wire.Queue) string {
	if q.HeldBy == nil {
		return ""
	}
	return strings.Join(*q.HeldBy, ",")
}

func patternOrAll(arguments []string) string {
	if len(arguments) == 0 {
		return ">"
	}
	return arguments[0]
}

// age returns how long ago a time was, or an empty cell for the zero time.
func age(since wire.Time) string {
	if since.IsZero() {
		return ""
	}
	return wire.Duration(max(time.Since(since.Time), 0).Truncate(time.Second)).String()
}

func (a *app) queueShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show SUBJECT",
		Short:   "Show a queue's counts and the policy that governs it",
		Example: "  busq queue show jobs.resize --json",
		Args:    argumentCount(1, 1),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
			q, err := c.Queue(ctx, arguments[0])
			if err != nil {
				return err
			}
			rows := [][]any{
				{"subject", q.Subject}, {"ready", q.Ready}, {"locked", q.Locked}, {"delayed", q.Delayed}, {"dead", q.Dead},
				{"size", humanize.IBytes(uint64(q.Bytes))}, {"oldest", age(q.OldestReadyAt)},
			}
			if q.Available != nil {
				rows = append(rows, []any{"available", *q.Available})
			}
			if q.HeldBy != nil {
				rows = append(rows, []any{"held_by", heldBy(q)})
			}
			if q.Policy != nil {
				rows = append(rows, policyRows(*q.Policy)...)
			}
			return a.show(q, rows)
		}),
	}
}

func (a *app) queueDeleteCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "delete SUBJECT ID",
		Short:   "Delete one message by its id",
		Example: `  busq queue delete jobs.resize "$id" --yes`,
		Args:    argumentCount(2, 2),
	}
	force := command.Flags().Bool("force", false, "delete it even if it is locked")
	var asOf string
	asOfFlag(command.Flags(), &asOf)
	consent := a.consentFor(command)
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		if err := consent.ask("delete message %s from %s", arguments[1], arguments[0]); err != nil {
			return err
		}
		var err error
		if asOf == "" {
			err = c.DeleteByID(ctx, arguments[0], arguments[1], *force)
		} else {
			err = c.DeleteIfUnchanged(ctx, arguments[0], arguments[1], asOf, *force)
		}
		if err != nil {
			return err
		}
		return a.done(map[string]int{"deleted": 1}, "Deleted %s.", arguments[1])
	})
	return command
}
