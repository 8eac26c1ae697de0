package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/cmd/busq/internal/process"
)

func (a *app) workCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "work PATTERN [flags] (-- COMMAND [ARGUMENT...] | --post URL)",
		Short: "Run a command for each message in a queue, or post each to a URL",
		Long: `Run a command for each message, with the payload on its standard input. Exit 0
deletes the message; anything else releases it, with the last line of standard
error as the reason. The lock is extended while the command runs. If the job is
cancelled, loses its lock, reaches its max_run or fails, every process that it
started gets SIGTERM, and SIGKILL after 5s. What it prints answers a queued request.
It reports how far it has got with 'busq progress'.

JSON comes with a line break after it, and bytes exactly as they were pushed. The
command finds BUSQ_SUBJECT, BUSQ_MESSAGE_ID, BUSQ_ATTEMPTS, BUSQ_EXPIRES_AT,
BUSQ_ENTITY, BUSQ_PRIORITY, BUSQ_ORIGIN, BUSQ_BY, BUSQ_BINARY, BUSQ_RUN_UNTIL and
BUSQ_PARENT in its environment, and as JSON, BUSQ_META, BUSQ_PROGRESS and
BUSQ_CHILDREN. Meta of over 120 KiB is in the file that BUSQ_META_FILE names.

Ctrl-C lets running commands finish. With --json, each outcome is a line on standard
output, and the command's own output goes to standard error.

A failed message is retried for ever: at once, and from its third attempt after 1s,
doubling to 1m. 'busq policy set' gives its queue --retry-delay and --max-attempts.

With --post, the payload is the body of a POST, which is signed as Standard Webhooks
does if BUSQ_WEBHOOK_SECRET or BUSQ_WEBHOOK_SECRET_FILE is set. A 2xx deletes the
message, and its body answers a queued request. A 410 makes it dead. A 429 or 503 with
Retry-After waits that long, and spends no attempt. Anything else, a redirect or 30s
of silence included, is a failed attempt.`,
		Example: `  busq work 'jobs.*' --concurrency 4 -- ./resize.sh
  busq work jobs.resize --count 1 -- jq .image
  busq work orders.paid --post https://shop.example.com/hooks`,
		ValidArgsFunction: a.completeQueue,
	}
	handler := a.addHandlerFlags(command)
	posting := addPostFlags(command)
	options := client.WorkOptions{OnError: a.report}
	positiveFlag(command.Flags(), &options.Concurrency, "concurrency", 1, "how many commands or requests may run at once")
	positiveFlag(command.Flags(), &options.Count, "count", 0, "end after this many messages")
	positiveDurationFlag(command.Flags(), &options.Lease, "lease", time.Minute,
		"how long a message stays locked should this worker die")
	positiveDurationFlag(command.Flags(), &options.Drain, "drain", 30*time.Second,
		"how long running commands get to finish after Ctrl-C")
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		if command.Flags().Changed("post") {
			return a.postMessages(ctx, c, arguments[0], posting, options, handler.TextAnswers)
		}
		stopGuard, err := handler.Start()
		if err != nil {
			return err
		}
		defer stopGuard()
		if a.json {
			handler.Stdout = a.notes
		}
		surviveClosedOutput()
		ctx, stop := interruptible(ctx)
		defer stop()
		working, stopWorking := context.WithCancelCause(ctx)
		defer stopWorking(nil)
		a.hint("Working on %s.", arguments[0])
		err = c.Work(working, arguments[0], options, func(ctx context.Context, message client.Message) error {
			err := handler.Work(ctx, c, message)
			if errors.Is(err, process.ErrOutput) {
				// Every further message would fail in the same way, so the worker ends, and this one spends no attempt.
				stopWorking(err)
				return client.ErrShutdown
			}
			// A service manager signals the commands along with their worker.
			if working.Err() != nil && process.WasToldToStop(err) {
				err = fmt.Errorf("stopped: %w", client.ErrShutdown)
			}
			if writeErr := a.jobOutcome(message.Subject, message.ID, err); writeErr != nil {
				stopWorking(fmt.Errorf("%w: %w", process.ErrOutput, writeErr))
			}
			// A Go type means nothing to the author of a command, and the reason for a joined error names none.
			return errors.Join(err)
		})
		if cause := context.Cause(working); errors.Is(cause, process.ErrOutput) {
			return errors.Join(err, cause)
		}
		return err
	})
	return command
}

// addHandlerFlags makes a command accept PATTERN -- COMMAND, and returns the handler that runs that command.
func (o *output) addHandlerFlags(command *cobra.Command) *process.Handler {
	handler := &process.Handler{Stdout: o.data, Stderr: o.notes, OnBadAnswer: o.report}
	command.Flags().BoolVar(&handler.TextAnswers, "text", false,
		"the command's answer is plain text, to be sent as a JSON string")
	command.DisableFlagsInUseLine = true
	command.Args = func(command *cobra.Command, arguments []string) error {
		if command.ArgsLenAtDash() != 1 || len(arguments) < 2 {
			return fmt.Errorf("give one pattern, then --, then the command to run: %s", command.UseLine())
		}
		handler.Command = arguments[1:]
		// Without this check, a misspelled command would use up the attempts of every message in the queue.
		_, err := exec.LookPath(handler.Command[0])
		return err
	}
	return handler
}

// jobOutcome reports how a job ended: always with --json, and otherwise only if it failed.
func (o *output) jobOutcome(subject, id string, jobErr error) error {
	outcome := struct {
		ID      string `json:"id,omitempty"`
		Subject string `json:"subject"`
		OK      bool   `json:"ok"`
		Reason  string `json:"reason,omitempty"`
	}{ID: id, Subject: subject, OK: jobErr == nil}
	if jobErr != nil {
		outcome.Reason = jobErr.Error()
	}
	if o.json {
		return o.object(outcome)
	}
	if jobErr != nil {
		o.note("%s failed: %s", strings.TrimSpace(subject+" "+id), outcome.Reason)
	}
	return nil
}

// guardCommand is the process that work and reply start beside themselves.
func guardCommand() *cobra.Command {
	return &cobra.Command{
		Use:    process.GuardCommand,
		Hidden: true,
		Run:    func(*cobra.Command, []string) { process.Guard(os.Stdin) },
	}
}
