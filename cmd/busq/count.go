package main

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/words"
)

func reasonFlag(flags *pflag.FlagSet, target **string) {
	flags.Func("reason", "only the dead messages with exactly this `REASON`, or with none if it is empty",
		func(reason string) error {
			*target = &reason
			return nil
		})
}

func asOfFlag(flags *pflag.FlagSet, target *string) {
	nonEmptyFlag(flags, target, "as-of", "leave what has arrived or changed its state since this `POSITION` of a count")
}

func (a *app) queueCountCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "count SUBJECT",
		Short: "Count some of a queue's messages",
		Long: `Count the messages that the flags choose. Give the answer's as_of to purge, redrive,
move or delete as --as-of, and they touch no message that was not counted.`,
		Example: `  busq queue count reminders --entity cart-7
  busq queue count jobs.resize --state dead --reason timeout --json`,
		Args: argumentCount(1, 1),
	}
	var options client.CountOptions
	flags := command.Flags()
	choiceFlag(command, &options.State, "state", states, "only messages in this `STATE`")
	entityFlag(flags, &options.Entity)
	reasonFlag(flags, &options.Reason)
	asOfFlag(flags, &options.AsOf)
	pastFlag(flags, &options.Since, "since", "only those pushed from this `TIME`")
	pastFlag(flags, &options.Until, "until", "only those pushed up to this `TIME`")
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		n, err := c.Count(ctx, arguments[0], options)
		if err != nil {
			return err
		}
		return a.show(n, [][]any{
			{"ready", n.Ready}, {"locked", n.Locked}, {"delayed", n.Delayed}, {"dead", n.Dead}, {"as_of", n.AsOf},
		})
	})
	return command
}

func (a *app) queueReasonsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "reasons [PATTERN]",
		Short:   "Count the dead messages by queue and reason",
		Example: "  busq queue reasons 'jobs.>'",
		Args:    argumentCount(0, 1),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
			pattern := patternOrAll(arguments)
			dead, err := c.DeadReasons(ctx, pattern)
			if err != nil {
				return err
			}
			return list(a.output, dead.Reasons, "No message under "+pattern+" is dead.",
				[]any{"SUBJECT", "DEAD", "EXPIRED", "OLDEST", "REASON"},
				func(r wire.DeadReason) []any {
					return []any{r.Subject, r.Count, r.Expired, age(r.OldestPushedAt), words.Shorten(r.Reason)}
				})
		}),
	}
}

func (a *app) queueCopiesCommand() *cobra.Command {
	type storedCopy struct {
		Subject string `json:"subject"`
		ID      string `json:"id"`
	}
	return &cobra.Command{
		Use:     "copies ID",
		Short:   "List a message's stored copies, or a copy's original and siblings",
		Example: `  busq queue copies "$id"`,
		Args:    argumentCount(1, 1),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
			ids, err := c.Copies(ctx, arguments[0])
			if err != nil {
				return err
			}
			var copies []storedCopy
			for _, subject := range slices.Sorted(maps.Keys(ids)) {
				copies = append(copies, storedCopy{Subject: subject, ID: ids[subject]})
			}
			return list(a.output, copies, "No copy of that message is stored.", []any{"SUBJECT", "ID"},
				func(found storedCopy) []any { return []any{found.Subject, found.ID} })
		}),
	}
}
