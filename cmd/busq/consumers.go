package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

func (a *app) consumersCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "consumers [PATTERN]",
		Short: "List who takes or locks from queues",
		Long: `List the tokens that took or locked in the last hour under a pattern that overlaps
this one, how many of their calls wait now, and whether they hold a lock. An election
starts the list afresh.`,
		Example:           "  busq consumers jobs.resize",
		Args:              argumentCount(0, 1),
		ValidArgsFunction: a.completeQueue,
	}
	pager := a.pagerFor(command)
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		pattern := patternOrAll(arguments)
		consumers, err := gather(pager, func(page client.Page) ([]wire.Consumer, *string, error) {
			answer, err := c.Consumers(ctx, pattern, page)
			return answer.Consumers, answer.Next, err
		})
		if err != nil {
			return err
		}
		return list(a.output, consumers, "No consumer of "+pattern+" has been seen lately.",
			[]any{"PATTERN", "BY", "WAITING", "LAST SEEN", "WORKING"},
			func(k wire.Consumer) []any {
				return []any{k.Pattern, consumerLabel(k), k.Waiting, age(k.LastSeen) + " ago", !k.LockedUntil.IsZero()}
			})
	})
	return command
}

// consumerLabel returns the token's name, followed by the name that the consumer gives itself, if it has one.
func consumerLabel(consumer wire.Consumer) string {
	if consumer.Name == "" {
		return consumer.By
	}
	return consumer.By + " (" + consumer.Name + ")"
}
