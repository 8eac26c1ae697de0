package main

import (
	"context"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
)

func (a *app) workCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "work PATTERN [flags] -- COMMAND [ARGUMENT...]",
		Short: "Run a command for each message in a queue",
		Long: `Run a command for each message, with the payload on its standard input. Exit 0
deletes the message; anything else releases it, with the last line of standard
error as the reason. The lock is extended while the command runs, and the command
gets SIGTERM if the lock is lost. What it prints answers a queued request.

The command finds BUSQ_SUBJECT, BUSQ_MESSAGE_ID, BUSQ_ATTEMPTS and BUSQ_META (JSON)
in its environment. Ctrl-C lets running commands finish. With --json, each outcome
is a line on standard output, and the command's own output goes to standard error.

A failed message is retried at once and for ever, unless 'busq policy set' gives
its queue --retry-delay and --max-attempts.`,
		Example: `  busq work 'jobs.*' --concurrency 4 -- ./resize.sh
  busq work jobs.resize --count 1 -- jq .image`,
		ValidArgsFunction: a.completeQueue,
	}
	handler := a.handlerFor(command)
	options := client.WorkOptions{OnError: a.report}
	positiveFlag(command.Flags(), &options.Concurrency, "concurrency", 1, "how many commands may run at once")
	positiveFlag(command.Flags(), &options.Count, "count", 0, "end after this many messages")
	positiveDurationFlag(command.Flags(), &options.Lease, "lease", time.Minute, "how long a message stays locked should this worker die")
	positiveDurationFlag(command.Flags(), &options.Drain, "drain", 30*time.Second, "how long running commands get to finish after Ctrl-C")
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
		ctx, stop := interruptible(ctx)
		defer stop()
		a.hint("Working on %s.", arguments[0])
		return c.Work(ctx, arguments[0], options, func(ctx context.Context, message client.Message) error {
			err := handler.work(ctx, c, message)
			handler.tell(message.Subject, message.ID, err)
			return err
		})
	})
	return command
}

func (h *handler) work(ctx context.Context, c *client.Client, m client.Message) error {
	j := job{m.Subject, m.Payload, m.Meta, []string{"BUSQ_MESSAGE_ID=" + m.ID, "BUSQ_ATTEMPTS=" + strconv.Itoa(m.Attempts)}}
	if m.ReplyTo == "" {
		if h.json {
			return h.run(ctx, j, h.notes)
		}
		// The output passes through this program, so that a closed pipe ends the worker and does not fail every message.
		return h.run(ctx, j, struct{ io.Writer }{h.data})
	}
	printed := &tail{limit: maxInputBytes}
	if err := h.run(ctx, j, printed); err != nil {
		return err
	}
	switch payload, err := h.parseAnswer(printed); {
	case err != nil:
		// The work is done, so it is not to be tried again; the asker is told what was wrong with the answer.
		h.report(err)
		return c.Reject(ctx, m.ReplyTo, err)
	case payload == nil:
		return nil
	default:
		return c.Reply(ctx, m.ReplyTo, payload)
	}
}
