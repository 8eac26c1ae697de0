package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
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
error as the reason. The lock is extended while the command runs. If the lock is
lost or the command fails, its whole process group gets SIGTERM, and SIGKILL after
5s. What it prints answers a queued request.

JSON comes with a line break after it, and bytes exactly as they were pushed. The
command finds BUSQ_SUBJECT, BUSQ_MESSAGE_ID, BUSQ_ATTEMPTS, BUSQ_META (JSON),
BUSQ_ENTITY, BUSQ_PRIORITY, BUSQ_ORIGIN and BUSQ_BINARY in its environment.

Ctrl-C lets running commands finish. With --json, each outcome is a line on standard
output, and the command's own output goes to standard error.

A failed message is retried for ever: at once, and from its third attempt after 1s,
doubling to 1m. 'busq policy set' gives its queue --retry-delay and --max-attempts.`,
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
		working, stop := interruptible(ctx, hangUps()...)
		defer stop()
		a.hint("Working on %s.", arguments[0])
		return c.Work(working, arguments[0], options, func(ctx context.Context, message client.Message) error {
			err := handler.work(ctx, c, message)
			// A service manager signals the commands along with their worker.
			if working.Err() != nil && endedBySignal(err) {
				err = fmt.Errorf("stopped: %w", client.ErrShutdown)
			}
			handler.tell(message.Subject, message.ID, err)
			return err
		})
	})
	return command
}

func endedBySignal(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return false
	}
	status, _ := exit.Sys().(syscall.WaitStatus)
	return status.Signal() == syscall.SIGTERM || status.Signal() == syscall.SIGINT || status.Signal() == syscall.SIGHUP
}

func (h *handler) work(ctx context.Context, c *client.Client, m client.Message) error {
	input, binary := m.Bytes()
	if !binary {
		input = append(client.Bytes(m.Payload), '\n')
	}
	j := job{m.Subject, input, m.Meta, []string{
		"BUSQ_MESSAGE_ID=" + m.ID, "BUSQ_ATTEMPTS=" + strconv.Itoa(m.Attempts), "BUSQ_BINARY=" + strconv.FormatBool(binary),
		"BUSQ_PRIORITY=" + strconv.Itoa(m.Priority), "BUSQ_ORIGIN=" + m.Origin,
		"BUSQ_ENTITY=" + strings.ReplaceAll(m.Entity, "\x00", "\ufffd"), // no variable can hold a NUL
	}}
	if m.ReplyTo == "" {
		if h.json {
			return h.run(ctx, j, h.notes)
		}
		// The output passes through this program, so that a closed pipe ends the worker and does not fail every message.
		return h.run(ctx, j, struct{ io.Writer }{h.data})
	}
	printed := &tail{limit: answerBytes}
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
