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

// A batch ends with the line that reaches one of these.
const (
	// batchBytes keeps it within nginx's default limit on a body, and short enough not to hold up other callers.
	batchBytes = 512 << 10
	// keyedBatchBytes can never change: each batch has a key of its own, under which a repeat must find the same lines.
	keyedBatchBytes = 1 << 20
)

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

With --file, each line that is not blank becomes a message, in order; an object or
an array may go on over several lines. The whole file is checked first, so a bad one
is refused with nothing pushed.`,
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

	batch []client.Draft
	// lines holds the line on which each message of the batch begins.
	lines           []int
	bytes, maxBytes int
	pushed          int
	// nextLine is where to go on, and doubtedLine where the last message of a batch that got no answer begins.
	nextLine, doubtedLine int
}

func (u *upload) run(ctx context.Context, path string) error {
	input, err := openRereadable(path)
	if err != nil {
		return err
	}
	defer input.file.Close()
	if err := input.check(u.isText); err != nil {
		return fmt.Errorf("%w\nNothing was pushed. --file wants one message on each line", err)
	}

	ctx, stop := interruptible(ctx)
	defer stop()
	if u.maxBytes = batchBytes; u.options.Key != "" {
		u.maxBytes = keyedBatchBytes
	}
	overhead := len(u.subject) + len(encode(u.options.Meta))
	err = input.pass("pushing", u.isText, func(line int, payload jsontext.Value) error {
		if line < u.fromLine {
			return nil
		}
		u.lines, u.bytes = append(u.lines, line), u.bytes+overhead+len(payload)
		u.batch = append(u.batch, client.Draft{
			Subject: u.subject, Payload: slices.Clone(payload), Expiry: u.options.Expiry, Delay: u.options.Delay, Meta: u.options.Meta,
		})
		if len(u.batch) < client.MaxBatch && u.bytes < u.maxBytes {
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
	err := u.push(ctx, u.batch, u.lines)
	u.batch, u.lines, u.bytes = u.batch[:0], u.lines[:0], 0
	return err
}

// push halves a batch that a proxy finds too large. The first half keeps the key, so a repeat that goes by another way
// finds the key taken, and halves the batch likewise; a key that was used for other lines is still refused in the end.
func (u *upload) push(ctx context.Context, drafts []client.Draft, lines []int) error {
	u.nextLine, u.doubtedLine = lines[0], lines[len(lines)-1]
	if ctx.Err() != nil {
		return fmt.Errorf("interrupted: %w", ctx.Err())
	}
	batch := client.Batch{Messages: drafts}
	if u.options.Key != "" {
		batch.Key = fmt.Sprintf("%s/%d", u.options.Key, lines[0])
	}
	// Ctrl-C lets the batch under way finish, so that the count of what was pushed is exact.
	_, err := u.client.PushBatch(context.WithoutCancel(ctx), batch)
	if code, half := codeOf(err), len(drafts)/2; half > 0 && (code == wire.CodeTooLarge || code == wire.CodeKeyReused) {
		if u.options.Key == "" {
			u.maxBytes = min(u.maxBytes, u.bytes*half/len(u.batch))
		}
		if err := u.push(ctx, drafts[:half], lines[:half]); err != nil {
			return err
		}
		return u.push(ctx, drafts[half:], lines[half:])
	}
	if err == nil {
		u.pushed, u.nextLine = u.pushed+len(drafts), u.doubtedLine+1
	}
	return err
}

// explain adds to an error how far the push got.
func (u *upload) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case codeOf(err) == wire.CodeOutcomeUnknown:
		return fmt.Errorf("%w\nPushed %s. Lines %d to %d were stored all or not at all: look, then go on with --from-line %[3]d or %[5]d",
			err, count(u.pushed, "message"), u.nextLine, u.doubtedLine, u.doubtedLine+1)
	case u.pushed == 0:
		return fmt.Errorf("%w\nNothing was pushed", err)
	}
	return fmt.Errorf("%w\nPushed %s. Go on with --from-line %d", err, count(u.pushed, "message"), u.nextLine)
}
