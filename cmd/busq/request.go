package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/failure"
)

func (a *app) requestCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "request SUBJECT [PAYLOAD]",
		Short: "Make a request and print the answer",
		Long: `Ask whoever replies on a subject now, and print the answer.

With --queued the request waits in the subject's queue for a worker, through any
outage. That prints its id, for 'busq answer'; or with --wait, the answer.`,
		Example: `  busq request line1.motor.speed null --timeout 2s
  busq request press7.calibrate '{"axis": "z"}' --queued --expiry 1d --wait 1m`,
		Args: argumentCount(1, 2),
	}
	content := addQueueContentFlags(command)
	scope := scopeFlag(command)
	push, pushFlagNames := addPushFlags(command)
	queued := command.Flags().Bool("queued", false, "store the request until it is answered")
	var timeout, wait time.Duration
	positiveDurationFlag(command.Flags(), &timeout, "timeout", wire.DefaultRequestTimeout,
		"how long to wait on the bus, up to 60s")
	durationFlag(command.Flags(), &wait, "wait", 0, "with --queued, how long to wait for the answer; any length")
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		limit := wire.MaxPayloadBytes
		misplaced := rejectFlags(command, "--queued", append(pushFlagNames, "wait", "binary")...)
		if *queued {
			limit = wire.MaxQueuePayloadBytes
			misplaced = rejectFlags(command, "a request on the bus, without --queued", "timeout", "scope")
		}
		if misplaced != nil {
			return misplaced
		}
		question, err := content.payload(arguments[1:], limit)
		if err != nil {
			return err
		}
		if !*queued {
			options := client.RequestOptions{Scope: *scope, Meta: content.meta, Timeout: timeout}
			reply, err := c.Request(ctx, arguments[0], question, options)
			if err != nil {
				return err
			}
			return a.answer("", reply.Project, reply.By, reply.Payload)
		}
		push.Meta = content.meta
		asked, err := c.Ask(ctx, arguments[0], question, 0, *push)
		if err != nil {
			return err
		}
		if wait == 0 {
			return storedAs(asked.ID, a.id(asked.ID))
		}
		a.hint("Waiting for the answer to %s...", asked.ID)
		return a.awaitAnswer(ctx, c, asked.ID, wait)
	})
	return command
}

func (a *app) answerCommand() *cobra.Command {
	var wait time.Duration
	command := &cobra.Command{
		Use:   "answer ID",
		Short: "Print the answer to a queued request",
		Long:  "Print the answer to a queued request. The exit status is 6 if there is none yet.",
		Example: `  id=$(busq request press7.calibrate null --queued)
  busq answer "$id" --wait 10m`,
		Args: argumentCount(1, 1),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
			return a.awaitAnswer(ctx, c, arguments[0], wait)
		}),
	}
	durationFlag(command.Flags(), &wait, "wait", 0, "how long to wait for it; any length")
	return command
}

// awaitAnswer waits for the answer to a queued request, and prints it.
func (a *app) awaitAnswer(ctx context.Context, c *client.Client, id string, wait time.Duration) error {
	var answer client.Answer
	err := longPoll(wait, func(wait time.Duration) (found bool, err error) {
		answer, err = c.Answer(ctx, id, wait)
		return answer.Payload != nil, err
	})
	switch {
	case err != nil:
		return fmt.Errorf("request %s: %w", id, err)
	case answer.Payload != nil:
		return a.answer(id, "", answer.By, answer.Payload)
	case a.json:
		err = a.id(id)
	}
	return errors.Join(err, failure.New(wire.CodeTimeout,
		"no answer yet; the request is still queued, so ask again with: busq answer %s", id))
}
