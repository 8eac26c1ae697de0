package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
)

func (a *app) queueMoveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "move PATTERN --to SUBJECT --state STATE",
		Short: "Move or copy messages to another queue",
		Long: `Move messages to another queue, in order, and under a pattern one queue after
another. Each gets a new id and starts its attempts again. The dead become ready;
the locked and the expired dead stay. No binding copies them.

At every moment a message is in exactly one queue, so a move that was cut short is
finished by repeating it. With --keep, it names the flags to add.`,
		Example: `  busq queue move 'jobs.>' --to quarantine --state dead
  busq queue move archive --to analytics --state ready --since 24h --keep`,
		Args: between(1, 1),
	}
	var options client.MoveOptions
	var after string
	flags := command.Flags()
	flags.StringVar(&options.To, "to", "", "the `SUBJECT` of the queue that gets them")
	choiceFlag(command, &options.State, "state", []wire.State{wire.StateReady, wire.StateDelayed, wire.StateDead, wire.StateAll}, "the `STATE` of the messages to move")
	cobra.CheckErr(cmp.Or(command.MarkFlagRequired("to"), command.MarkFlagRequired("state")))
	entityFlag(flags, &options.Entity, "only this `ENTITY`'s messages")
	pastFlag(flags, &options.Since, "since", "only those pushed from this `TIME`")
	pastFlag(flags, &options.Until, "until", "only those pushed up to this `TIME`")
	flags.BoolVar(&options.Keep, "keep", false, "leave them where they are, and store copies")
	flags.StringVar(&options.Key, "key", "", "a repeat with the same `KEY` within 10 minutes goes on where this stopped")
	flags.StringVar(&after, "after", "", "go on after this `QUEUE`")
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
		source, err := selectMessages(c, arguments[0], options.State)
		if err != nil {
			return err
		}
		if err := subject.Check(options.To); err != nil {
			return fail(wire.CodeInvalidSubject, "--to: %v", err)
		}
		if source.pattern == options.To {
			return usage("--to must name another queue")
		}
		verb, gauge := "Moved", source
		if options.Keep {
			verb = "Copied"
		}
		if options.Keep || subject.Matches(source.pattern, options.To) {
			gauge = selection{c, options.To, wire.StateAll}
		}
		options.Key = cmp.Or(options.Key, rand.Text())

		ctx, stop := interruptible(ctx, hangUps()...)
		defer stop()
		moved, finish := source.watch(ctx, "moving", gauge)
		err = source.eachQueue(ctx, after, func(queue string) error {
			if queue == options.To {
				return nil
			}
			one := options
			one.Key = fmt.Sprintf("%x", sha256.Sum256([]byte(queue+" "+options.Key)))
			n, err := c.Move(ctx, queue, one)
			if moved.Add(n); err == nil {
				after = queue
			}
			return err
		})
		if finish(); err != nil {
			return unfinished(err, verb, moved.Load(), moveRemedy(options, after))
		}
		return a.done(wire.Moved{Moved: moved.Load()}, "%s %s from %s to %s.", verb, count(moved.Load(), "message"), source.pattern, options.To)
	})
	return command
}

// moveRemedy says how to finish. The times are spelled out, since "10m ago" would by then choose other messages.
func moveRemedy(options client.MoveOptions, after string) string {
	remedy, flags := "repeat the command", ""
	if options.Keep {
		remedy, flags = remedy+" within 10 minutes", " --key "+shellWord(options.Key)
		if after != "" {
			flags += " --after " + after
		}
	}
	if !options.Since.IsZero() {
		flags += " --since " + options.Since.UTC().Format(time.RFC3339Nano)
	}
	if !options.Until.IsZero() {
		flags += " --until " + options.Until.UTC().Format(time.RFC3339Nano)
	}
	if flags == "" {
		return remedy
	}
	return remedy + ", adding" + flags
}
