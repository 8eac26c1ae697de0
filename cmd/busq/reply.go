package main

import (
	"context"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
)

const (
	// hopsVariable carries a message's hops through a command, so that two cannot answer each other for ever.
	hopsVariable       = "BUSQ_HOPS"
	defaultOpenReplies = 16
)

func (a *app) replyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "reply PATTERN [flags] -- COMMAND [ARGUMENT...]",
		Short: "Answer requests on the bus with a command",
		Long: `Run a command for each request on the bus, with the payload on its standard input,
until interrupted. What it prints is the answer. If it fails, the asker is rejected
with the last line of its standard error; if it prints nothing, the asker is told
that there is no reply. At the request's deadline it gets SIGTERM.

The command finds BUSQ_SUBJECT, BUSQ_HOPS and BUSQ_META (JSON) in its environment.
Queued requests are answered by 'busq work'.`,
		Example: `  busq reply math.double -- jq '. * 2'
  busq reply host.uptime --text -- uptime`,
	}
	handler, hearing := a.handlerFor(command), hearingFlags(command)
	var concurrency int
	positiveFlag(command.Flags(), &concurrency, "concurrency", defaultOpenReplies, "how many commands may run at once; further askers are told it is busy")
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
		ctx, stop := interruptible(ctx, hangUps()...)
		defer stop()
		subscription, err := c.Respond(ctx, client.RespondOptions{
			Patterns: arguments[:1], Group: hearing.group, Name: hearing.name, NoBroadcasts: !hearing.broadcasts,
			Concurrency: concurrency, OnGap: a.gap, OnError: a.report,
		}, func(ctx context.Context, request client.BusMessage) (any, error) {
			payload, err := handler.reply(ctx, request)
			handler.tell(request.Subject, "", err)
			return payload, err
		})
		if err != nil {
			return err
		}
		a.note("Replying on %s.", arguments[0])
		return subscription.Wait()
	})
	return command
}

func (h *handler) reply(ctx context.Context, m client.BusMessage) (any, error) {
	printed := &tail{limit: answerBytes}
	if err := h.run(ctx, job{m.Subject, append(m.Payload, '\n'), m.Meta, []string{hopsVariable + "=" + strconv.Itoa(m.Hops+1)}}, printed); err != nil {
		return nil, err
	}
	payload, err := h.parseAnswer(printed)
	if payload == nil {
		return nil, err
	}
	return payload, nil
}

// inheritHops gives a command that 'busq reply' is running the hops of its request.
func inheritHops(ctx context.Context) (context.Context, error) {
	text := os.Getenv(hopsVariable)
	if text == "" {
		return ctx, nil
	}
	hops, err := strconv.Atoi(text)
	if err != nil {
		return nil, usage("%s: %q is not a number", hopsVariable, text)
	}
	return client.WithHops(ctx, hops), nil
}
