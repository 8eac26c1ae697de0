package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
)

// draftFlags are the options of a message, whether it is pushed now or by a schedule.
func draftFlags(command *cobra.Command) *client.PushOptions {
	options, flags := &client.PushOptions{}, command.Flags()
	positiveDurationFlag(flags, &options.Expiry, "expiry", 0, "drop the message after this long, or never (default: the queue's)")
	durationFlag(flags, &options.Delay, "delay", 0, "how long the message waits before it is ready")
	entityFlag(flags, &options.Entity, "what the message is about; one `ENTITY`'s messages go out one at a time, in order")
	choiceFlag(command, &options.IfWaiting, "if-waiting", ifWaitingChoices, "the `CHOICE` if the entity has a message waiting")
	flags.IntVar(&options.Priority, "priority", 0, "from 0 to 9; a higher one goes first")
	return options
}

func pushFlags(command *cobra.Command) *client.PushOptions {
	options := draftFlags(command)
	command.Flags().Func("at", "the `TIME` at which it is ready, like 2026-01-31T08:00:00+01:00", func(text string) (err error) {
		if options.At, err = time.Parse(time.RFC3339, text); err != nil {
			return errors.New("write a time with its offset, like 2026-01-31T08:00:00Z")
		}
		return nil
	})
	command.MarkFlagsMutuallyExclusive("at", "delay")
	command.Flags().StringVar(&options.Key, "key", "", "a repeat with the same `KEY` within 10 minutes stores nothing")
	return options
}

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
  busq push jobs.resize --file jobs.jsonl`,
		Args:              between(1, 2),
		ValidArgsFunction: a.completeQueue,
	}
	content, options := queueContentFlags(command), pushFlags(command)
	path := command.Flags().StringP("file", "f", "", "push each line of this JSON Lines `FILE`; - is standard input")
	var fromLine int
	positiveFlag(command.Flags(), &fromLine, "from-line", 0, "with --file, start at this line, to finish a push that was cut short")
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
		options.Meta = content.meta
		if err := subject.Check(arguments[0]); err != nil {
			return fail(wire.CodeInvalidSubject, "%v", err)
		}
		if command.Flags().Changed("file") {
			if len(arguments) > 1 {
				return usage("give a payload or --file, not both")
			}
			if !content.isBinary {
				return a.pushFile(ctx, c, arguments[0], *path, content.isText, fromLine, *options)
			}
			content.path = *path
		}
		if err := needs(command, "--file, without --binary", "from-line"); err != nil {
			return err
		}
		payload, err := content.payload(arguments[1:], wire.MaxQueuePayloadBytes)
		if err != nil {
			return err
		}
		pushed, err := c.PushReport(ctx, arguments[0], payload, *options)
		if err != nil {
			return err
		}
		return a.pushed(pushed)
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
		}{p.ID, p.Kept, p.Replaced, p.Copies})
	}
	if p.Kept {
		o.note("Kept the entity's waiting message, which has this id.")
	}
	if p.Replaced > 0 {
		o.note("Replaced %s.", count(p.Replaced, "message"))
	}
	if p.Copies != nil && len(*p.Copies) > 0 {
		o.note("Copied to %s.", strings.Join(slices.Sorted(maps.Keys(*p.Copies)), ", "))
	}
	return o.id(p.ID)
}

func (a *app) pushFile(ctx context.Context, c *client.Client, queue, path string, isText bool, fromLine int, options client.PushOptions) error {
	input, err := openRereadable(path)
	if err != nil {
		return err
	}
	defer input.file.Close()
	largest, largestLine, err := checkPayloads(input, isText)
	if err != nil {
		return fmt.Errorf("%w\nNothing was pushed. --file wants one message on each line", err)
	}
	limits, err := readLimits(ctx, c)
	if err != nil {
		return fmt.Errorf("%w\nNothing was pushed", err)
	}
	if err := limits.checkPush(&wire.Draft{Subject: queue}, largest); err != nil {
		return fmt.Errorf("line %d: %w\nNothing was pushed", largestLine, err)
	}

	var total struct {
		Pushed   int   `json:"pushed"`
		Kept     int   `json:"kept,omitzero"`
		Replaced int64 `json:"replaced,omitzero"`
	}
	load := upload[client.Draft]{key: options.Key, fromLine: fromLine, verb: "Pushed"}
	load.send = func(ctx context.Context, drafts []client.Draft, key string) error {
		report, err := c.PushBatchReport(ctx, client.Batch{Messages: drafts, Key: key})
		total.Kept, total.Replaced = total.Kept+len(report.Kept), total.Replaced+report.Replaced
		return err
	}
	overhead := len(queue) + len(encode(options.Meta)) + len(options.Entity)
	err = load.run(ctx, func(add func(line, size int, draft client.Draft) error) error {
		return input.pass("pushing", func(text io.Reader) error {
			return eachPayload(text, isText, func(line int, payload jsontext.Value) error {
				return add(line, overhead+len(payload), client.Draft{
					Subject: queue, Payload: slices.Clone(payload), Expiry: options.Expiry, Delay: options.Delay, Meta: options.Meta,
					Entity: options.Entity, IfWaiting: options.IfWaiting, Priority: options.Priority, At: options.At,
				})
			})
		})
	})
	if err != nil {
		return err
	}
	more := ""
	if total.Pushed = load.sent - total.Kept; total.Kept > 0 {
		more = fmt.Sprintf(" Left out %d, since the entity had one waiting.", total.Kept)
	} else if total.Replaced > 0 {
		more = fmt.Sprintf(" They replaced %d.", total.Replaced)
	}
	return a.done(total, "Pushed %s to %s.%s", count(total.Pushed, "message"), queue, more)
}
