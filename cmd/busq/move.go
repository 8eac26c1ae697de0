package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/bulk"
	"github.com/busq/busq/cmd/busq/internal/words"
)

func (a *app) queueMoveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "move PATTERN --to SUBJECT --state STATE",
		Short: "Move or copy messages to another queue",
		Long: `Move messages to another queue, in order, and under a pattern one queue after
another. Each gets a new id and starts its attempts again. The dead become ready;
the locked and the expired dead stay, and so do the messages that wait behind one
that stays. No binding copies them.

At every moment a message is in exactly one queue, so a move that was cut short is
finished by repeating it. With --keep, it names the flags to add, both as it begins
and if it stops.`,
		Example: `  busq queue move 'jobs.>' --to quarantine --state dead
  busq queue move archive --to analytics --state ready --since 24h --keep`,
		Args: argumentCount(1, 1),
	}
	var options client.MoveOptions
	var after string
	flags := command.Flags()
	flags.StringVar(&options.To, "to", "", "the `SUBJECT` of the queue that gets them")
	movable := []wire.State{wire.StateReady, wire.StateDelayed, wire.StateDead, wire.StateAll}
	choiceFlag(command, &options.State, "state", movable, "the `STATE` of the messages to move")
	cobra.CheckErr(cmp.Or(command.MarkFlagRequired("to"), command.MarkFlagRequired("state")))
	entityFlag(flags, &options.Entity)
	reasonFlag(flags, &options.Reason)
	asOfFlag(flags, &options.AsOf)
	pastFlag(flags, &options.Since, "since", "only those pushed from this `TIME`")
	pastFlag(flags, &options.Until, "until", "only those pushed up to this `TIME`")
	flags.BoolVar(&options.Keep, "keep", false, "leave them where they are, and store copies")
	flags.StringVar(&options.Key, "key", "", "a repeat with the same `KEY` within 10 minutes goes on where this stopped")
	flags.StringVar(&after, "after", "", "go on after this `QUEUE`")
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		source, err := bulk.Select(c, arguments[0], options.State)
		if err != nil {
			return err
		}
		if options.Keep && options.Key == "" {
			options.Key = rand.Text()
			a.noteRemedy(bulk.MoveRemedy(options, after))
		}
		ctx, stop := interruptible(ctx)
		defer stop()
		result, err := source.Move(ctx, options, after)
		if err != nil {
			return err
		}
		left := ""
		if result.Left > 0 {
			left = fmt.Sprintf(" Left %s: locked, expired, or waiting behind one that stays.", words.Count(result.Left, "message"))
		}
		return a.done(result, "%s %s from %s to %s.%s", bulk.MoveVerb(options), words.Count(result.Moved, "message"),
			arguments[0], options.To, left)
	})
	return command
}
