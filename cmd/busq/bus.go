package main

import (
	"context"
	"errors"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/words"
)

func scopeFlag(command *cobra.Command) *wire.Scope {
	var scope wire.Scope
	choiceFlag(command, &scope, "scope", []wire.Scope{wire.ScopeAll, wire.ScopeProject},
		"the `SCOPE`; the default, all, also reaches other projects if the nodes run with --broadcasts")
	return &scope
}

func (a *app) sendCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "send SUBJECT [PAYLOAD]",
		Short: "Tell whoever listens now; nothing is stored",
		Long: `Send a message to whoever listens now. Nothing is stored, and it is no error if
nobody listens. The payload is one JSON value, as an argument or on standard input.`,
		Example: `  busq send line1.motor.start '{"rpm": 1200}'`,
		Args:    argumentCount(1, 2),
	}
	content := addContentFlags(command)
	scope := scopeFlag(command)
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		value, err := content.payload(arguments[1:], wire.MaxPayloadBytes)
		if err != nil {
			return err
		}
		receivers, err := c.Send(ctx, arguments[0], value, client.SendOptions{Scope: *scope, Meta: content.meta})
		if err != nil {
			return err
		}
		return a.done(wire.Sent{Receivers: receivers}, "Sent to %s.", words.Count(receivers, "receiver"))
	})
	return command
}

// subscriptionFlags are the flags that listen and reply share.
type subscriptionFlags struct {
	group, name string
	broadcasts  bool
}

func addSubscriptionFlags(command *cobra.Command) *subscriptionFlags {
	s := &subscriptionFlags{}
	command.Flags().StringVar(&s.group, "group", "", "share the messages with the others in this `GROUP`")
	command.Flags().StringVar(&s.name, "name", "busq "+command.Name(), "the `NAME` under which it is listed")
	command.Flags().BoolVar(&s.broadcasts, "broadcasts", true, "with =false, leave out other projects' messages")
	return s
}

// gap tells the user that a subscription has missed messages.
func (o *output) gap(gap client.Gap) {
	if gap.Dropped > 0 {
		o.note("Missed %s, by reading too slowly.", words.Count(gap.Dropped, "message"))
	} else {
		o.note("The subscription was lost and made again; messages sent meanwhile were missed.")
	}
}

func (a *app) listenCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "listen PATTERN...",
		Short: "Print messages as they are sent",
		Long:  "Print each message's subject, a tab and its payload, until interrupted.",
		Example: `  busq listen 'line1.>'
  busq listen 'alarm.*' --count 1 --json
  busq listen 'sensors.>' --retained`,
		Args: argumentCount(1, math.MaxInt),
	}
	subscriber := addSubscriptionFlags(command)
	queued := command.Flags().Bool("queued", true, "with =false, leave out the copies of pushed messages")
	retained := command.Flags().Bool("retained", false, "start with the last values of the queues whose policy has retain")
	var most int
	positiveFlag(command.Flags(), &most, "count", 0, "end after this many messages")
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, patterns []string) error {
		ctx, stop := interruptible(ctx)
		defer stop()
		var heard int
		var writeErr error
		subscription, err := c.Subscribe(ctx, client.SubscribeOptions{
			Patterns: patterns, Group: subscriber.group, Name: subscriber.name,
			NoBroadcasts: !subscriber.broadcasts, NoQueued: !*queued, Retained: *retained, OnGap: a.gap,
		}, func(_ context.Context, message client.BusMessage) {
			writeErr = a.busMessage(message)
			heard++
			if heard == most || writeErr != nil {
				stop()
			}
		})
		if err != nil {
			return err
		}
		a.note("Listening on %s.", strings.Join(patterns, " "))
		err = subscription.Wait()
		return errors.Join(err, writeErr)
	})
	return command
}
