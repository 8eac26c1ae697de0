package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/cmd/busq/internal/bulk"
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/payload"
	"github.com/busq/busq/cmd/busq/internal/words"
)

func (a *app) pushCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "push SUBJECT [PAYLOAD]",
		Short: "Store a message, or a file of them, in a queue",
		Long: `Store a message in a queue and print its id. The payload is one JSON value, given
as an argument or on standard input. With --binary it is any bytes, which may also
come from --file.

Otherwise, with --file, each line that is not blank becomes a message, in order; an
object or an array may go on over several lines. The whole file is checked first, so
a bad one is refused with nothing pushed.`,
		Example: `  busq push jobs.resize '{"image": 17}' --expiry 1h
  busq push notes --text 'call back'
  busq push setpoints 22 --entity boiler-7 --if-waiting replace
  busq push invoices --binary --meta content-type=application/pdf < invoice.pdf
  busq push jobs.resize --file jobs.jsonl
  busq push rows --file rows.jsonl --parent "$(busq push imported null --children 50000)"`,
		Args:              argumentCount(1, 2),
		ValidArgsFunction: a.completeQueue,
	}
	content := addQueueContentFlags(command)
	options, _ := addPushFlags(command)
	path := command.Flags().StringP("file", "f", "", "push each line of this JSON Lines `FILE`; - is standard input")
	var fromLine int
	positiveFlag(command.Flags(), &fromLine, "from-line", 0,
		"with --file, start at this line, to finish a push that was cut short")
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		options.Meta = content.meta
		if err := subject.Check(arguments[0]); err != nil {
			return failure.New(wire.CodeInvalidSubject, "%v", err)
		}
		if command.Flags().Changed("file") {
			if len(arguments) > 1 {
				return failure.Usage("give a payload or --file, not both")
			}
			if !content.isBinary {
				return a.pushFile(ctx, c, *path, bulk.Push{
					Resume:  bulk.Resume{Key: options.Key, FromLine: fromLine},
					Message: options.Draft(arguments[0], nil),
					IsText:  content.isText,
				})
			}
			content.path = *path
		}
		if err := rejectFlags(command, "--file, without --binary", "from-line"); err != nil {
			return err
		}
		value, err := content.payload(arguments[1:], wire.MaxQueuePayloadBytes)
		if err != nil {
			return err
		}
		pushed, err := c.PushReport(ctx, arguments[0], value, *options)
		if err != nil {
			return err
		}
		return storedAs(pushed.ID, a.pushed(pushed))
	})
	return command
}

// pushed prints the id, and notes what else the push did.
func (o *output) pushed(p wire.Pushed) error {
	if o.json {
		return o.object(struct {
			ID       string       `json:"id"`
			Kept     bool         `json:"kept,omitzero"`
			Replaced int64        `json:"replaced,omitzero"`
			Copies   *wire.Copies `json:"copies,omitzero"`
		}{ID: p.ID, Kept: p.Kept, Replaced: p.Replaced, Copies: p.Copies})
	}
	if p.Kept {
		o.note("Kept the entity's waiting message, which has this id.")
	}
	if p.Replaced > 0 {
		o.note("Replaced %s.", words.Count(p.Replaced, "message"))
	}
	if p.Copies != nil && len(*p.Copies) > 0 {
		o.note("Copied to %s.", strings.Join(slices.Sorted(maps.Keys(*p.Copies)), ", "))
	}
	return o.id(p.ID)
}

// storedAs adds a message's id to an error in printing that id, so that the user does not push the message again.
func storedAs(id string, printErr error) error {
	if printErr == nil {
		return nil
	}
	return fmt.Errorf("%w\nThe message is stored, with the id %s", printErr, id)
}

func (a *app) pushFile(ctx context.Context, c *client.Client, path string, push bulk.Push) error {
	input, err := payload.Open(path)
	if err != nil {
		return err
	}
	defer input.Close()
	if err := push.Check(ctx, c, input); err != nil {
		return err
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	total, err := push.Run(ctx, c, input)
	if err != nil {
		return err
	}
	more := ""
	if total.Kept > 0 {
		more = fmt.Sprintf(" Left out %d, since the entity had one waiting.", total.Kept)
	} else if total.Replaced > 0 {
		more = fmt.Sprintf(" They replaced %d.", total.Replaced)
	}
	return a.done(total, "Pushed %s to %s.%s", words.Count(total.Pushed, "message"), push.Message.Subject, more)
}
