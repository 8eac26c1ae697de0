package main

import (
	"context"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/process"
)

const defaultReplyConcurrency = 16

func (a *app) replyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "reply PATTERN [flags] -- COMMAND [ARGUMENT...]",
		Short: "Answer requests on the bus with a command",
		Long: `Run a command for each request on the bus, with the payload on its standard input,
until interrupted. What it prints is the answer. If it fails, the asker is rejected
with the last line of its standard error; if it prints nothing, the asker is told
that there is no reply. At the request's deadline it gets SIGTERM.

The command finds BUSQ_SUBJECT, BUSQ_BY, BUSQ_HOPS and BUSQ_META (JSON) in its
environment.
Queued requests are answered by 'busq work'.`,
		Example: `  busq reply math.double -- jq '. * 2'
  busq reply host.uptime --text -- uptime`,
	}
	handler := a.addHandlerFlags(command)
	subscriber := addSubscriptionFlags(command)
	var concurrency int
	positiveFlag(command.Flags(), &concurrency, "concurrency", defaultReplyConcurrency,
		"how many commands may run at once; further askers are told it is busy")
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		stopGuard, err := handler.Start()
		if err != nil {
			return err
		}
		defer stopGuard()
		ctx, stop := interruptible(ctx)
		defer stop()
		subscription, err := c.Respond(ctx, client.RespondOptions{
			Patterns: arguments[:1], Group: subscriber.group, Name: subscriber.name, NoBroadcasts: !subscriber.broadcasts,
			Concurrency: concurrency, OnGap: a.gap, OnError: a.report,
		}, func(ctx context.Context, request client.BusMessage) (any, error) {
			answer, err := handler.Reply(ctx, request)
			_ = a.jobOutcome(request.Subject, "", err) // The asker gets its answer whether or not that can be reported.
			return answer, err
		})
		if err != nil {
			return err
		}
		a.note("Replying on %s.", arguments[0])
		return subscription.Wait()
	})
	return command
}

// inheritHops adds to ctx the hop count of the request that this program was started for, if 'busq reply' started it.
func inheritHops(ctx context.Context) (context.Context, error) {
	text := os.Getenv(process.HopsVariable)
	if text == "" {
		return ctx, nil
	}
	hops, err := strconv.Atoi(text)
	if err != nil {
		return nil, failure.Usage("%s: %q is not a number", process.HopsVariable, text)
	}
	return client.WithHops(ctx, hops), nil
}
