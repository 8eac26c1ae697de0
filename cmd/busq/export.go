package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/bulk"
	"github.com/busq/busq/cmd/busq/internal/words"
)

func (a *app) queueExportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "export PATTERN",
		Short: "Write messages as JSON Lines, and change nothing",
		Long: `Write the messages of a queue, or of all under a pattern, as JSON Lines for 'busq
queue import'. Subject, payload, meta, entity, priority, origin, expiry, due time,
a message's own limits and being dead are kept. A locked message is written as a
ready one. A child is written without its parent, and a waiting parent as dead.

Queues stay in use meanwhile: a message that stays in its queue throughout is written
exactly once. If the command is cut short, append the rest with --after and the
subject and id of the last whole line.`,
		Example: `  busq queue export 'jobs.>' > jobs.jsonl
  busq queue export '>' --state dead | jq .reason`,
		Args: argumentCount(1, 1),
	}
	state := wire.StateAll
	var export bulk.Export
	choiceFlag(command, &state, "state", states, "only messages in this `STATE`")
	entityFlag(command.Flags(), &export.Entity)
	command.Flags().StringVar(&export.After, "after", "", "go on after the message `SUBJECT/ID`")
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		selection, err := bulk.Select(c, arguments[0], state)
		if err != nil {
			return err
		}
		export.Selection = selection
		export.Output = a.stdout()
		ctx, stop := interruptible(ctx)
		defer stop()
		written, err := export.Run(ctx)
		if err == nil && !a.json {
			a.note("Exported %s from %s.", words.Count(written, "message"), arguments[0])
		}
		if export.WaitingParents > 0 && !a.json {
			a.note("Wrote %s as dead, to be redriven once the children have ended.",
				words.Count(export.WaitingParents, "waiting parent"))
		}
		return err
	})
	return command
}
