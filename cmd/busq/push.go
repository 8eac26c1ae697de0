package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
)

// batchBytes keeps a batch well inside a body's limit, and short enough not to hold up other callers.
const batchBytes = 1 << 20

func pushFlags(command *cobra.Command) *client.PushOptions {
	options := &client.PushOptions{}
	positiveDurationFlag(command.Flags(), &options.Expiry, "expiry", 0, "drop the message after this long, or never (default: the queue's)")
	durationFlag(command.Flags(), &options.Delay, "delay", 0, "how long the message waits before it is ready")
	command.Flags().StringVar(&options.Key, "key", "", "a repeat with the same `KEY` within 10 minutes stores nothing")
	return options
}

func (a *app) pushCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "push SUBJECT [PAYLOAD]",
		Short: "Store a message, or a file of them, in a queue",
		Long: `Store a message in a queue and print its id. The payload is one JSON value, given
as an argument or on standard input.

With --file, each line that is not blank becomes a message, in order. The whole
file is checked first, so a bad one is refused with nothing pushed.`,
		Example: `  busq push jobs.resize '{"image": 17}' --expiry 1h
  busq push notes --text 'call back'
  busq push jobs.resize --file jobs.jsonl`,
		Args:              between(1, 2),
		ValidArgsFunction: a.completeQueue,
	}
	content, options := contentFlags(command), pushFlags(command)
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
			load := &upload{client: c, subject: arguments[0], options: *options, fromLine: fromLine, isText: content.isText}
			if err := load.run(ctx, *path); err != nil {
				return err
			}
			return a.done(map[string]int{"pushed": load.pushed}, "Pushed %s to %s.", count(load.pushed, "message"), load.subject)
		}
		if err := needs(command, "--file", "from-line"); err != nil {
			return err
		}
		payload, err := content.payload(arguments[1:])
		if err != nil {
			return err
		}
		id, err := c.Push(ctx, arguments[0], payload, *options)
		if err != nil {
			return err
		}
		return a.id(id)
	})
	return command
}

// An upload pushes a file's lines in batches, one at a time so that they keep their order.
type upload struct {
	client   *client.Client
	subject  string
	options  client.PushOptions
	fromLine int
	isText   bool

	batch               []client.Draft
	bytes               int
	firstLine, lastLine int // of the batch
	pushed              int
}

func (u *upload) run(ctx context.Context, path string) error {
	input, err := openRereadable(path)
	if err != nil {
		return err
	}
	defer input.file.Close()
	if err := input.pass("checking", u.isText, func(int, jsontext.Value) error { return nil }); err != nil {
		return fmt.Errorf("%w\nNothing was pushed. --file wants one message on each line", err)
	}

	ctx, stop := interruptible(ctx)
	defer stop()
	overhead := len(u.subject) + len(encode(u.options.Meta))
	err = input.pass("pushing", u.isText, func(line int, payload jsontext.Value) error {
		if line < u.fromLine {
			return nil
		}
		if len(u.batch) == 0 {
			u.firstLine = line
		}
		u.lastLine, u.bytes = line, u.bytes+overhead+len(payload)
		u.batch = append(u.batch, client.Draft{
			Subject: u.subject, Payload: slices.Clone(payload), Expiry: u.options.Expiry, Delay: u.options.Delay, Meta: u.options.Meta,
		})
		if len(u.batch) < client.MaxBatch && u.bytes < batchBytes {
			return nil
		}
		return u.flush(ctx)
	})
	if err == nil && len(u.batch) > 0 {
		err = u.flush(ctx)
	}
	return u.explain(err)
}

func (u *upload) flush(ctx context.Context) error {
	if ctx.Err() != nil {
		return fmt.Errorf("interrupted: %w", ctx.Err())
	}
	batch := client.Batch{Messages: u.batch}
	if u.options.Key != "" {
		batch.Key = fmt.Sprintf("%s/%d", u.options.Key, u.firstLine)
	}
	// Ctrl-C lets the batch under way finish, so that the count of what was pushed is exact.
	if _, err := u.client.PushBatch(context.WithoutCancel(ctx), batch); err != nil {
		return err
	}
	u.pushed += len(u.batch)
	u.batch, u.bytes, u.firstLine = u.batch[:0], 0, u.lastLine+1
	return nil
}

// explain adds to an error how far the push got.
func (u *upload) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case codeOf(err) == wire.CodeOutcomeUnknown:
		return fmt.Errorf("%w\nPushed %s. Lines %d to %d were stored all or not at all: look, then go on with --from-line %[3]d or %[5]d",
			err, count(u.pushed, "message"), u.firstLine, u.lastLine, u.lastLine+1)
	case u.pushed == 0:
		return fmt.Errorf("%w\nNothing was pushed", err)
	}
	return fmt.Errorf("%w\nPushed %s. Go on with --from-line %d", err, count(u.pushed, "message"), u.firstLine)
}
