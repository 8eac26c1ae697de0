package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/bulk"
	"github.com/busq/busq/cmd/busq/internal/words"
)

func (a *app) queuePurgeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "purge PATTERN --state STATE",
		Short: "Delete the messages of a queue, or of all under a pattern",
		Example: `  busq queue purge jobs.resize --state dead
  busq queue purge 'test.>' --state all
  busq queue purge reminders --state delayed --entity cart-7 --yes`,
		Args: argumentCount(1, 1),
	}
	var filter client.Filter
	choiceFlag(command, &filter.State, "state", states, "the `STATE` of the messages to delete")
	cobra.CheckErr(command.MarkFlagRequired("state"))
	entityFlag(command.Flags(), &filter.Entity)
	reasonFlag(command.Flags(), &filter.Reason)
	asOfFlag(command.Flags(), &filter.AsOf)
	consent := a.consentFor(command)
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		selection, err := bulk.Select(c, arguments[0], filter.State)
		if err != nil {
			return err
		}
		if !consent.given {
			effect, err := describePurge(ctx, selection, arguments[0], filter)
			if err != nil {
				return err
			}
			if err := consent.ask("%s", effect); err != nil {
				return err
			}
		}
		ctx, stop := interruptible(ctx)
		defer stop()
		deleted, err := selection.ChangeQueues(ctx, "purging", func(queue string) (int64, error) {
			return c.PurgeFiltered(ctx, queue, filter)
		})
		if err != nil {
			return bulk.Unfinished(err, "Deleted", deleted, "repeat the command")
		}
		return a.done(wire.Purged{Deleted: deleted}, "Deleted %s from %s.", words.Count(deleted, "message"), arguments[0])
	})
	return command
}

// describePurge says what a purge would delete, in words that follow "This would".
func describePurge(ctx context.Context, selection bulk.Selection, pattern string, filter client.Filter) (string, error) {
	kind := strings.TrimSpace(string(bulk.StateFilter(filter.State)) + " message")
	which := ""
	if filter.Entity != "" {
		which += fmt.Sprintf(" of the entity %q", filter.Entity)
	}
	if filter.Reason != nil {
		which += fmt.Sprintf(" with the reason %q", *filter.Reason)
	}
	if filter.AsOf != "" {
		which += " that has not changed since the count"
	}
	if which != "" {
		return fmt.Sprintf("delete every %s%s from %s", kind, which, pattern), nil
	}
	n, err := selection.Count(ctx)
	return fmt.Sprintf("delete %s from %s", words.Count(n, kind), pattern), err
}
