package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

func (a *app) policyCommand() *cobra.Command {
	return family("policy", "Set attempts, retry delays, limits and order for queues",
		a.policyListCommand(), a.policySetCommand(), a.policyDeleteCommand())
}

// policyRows names each field of a policy. One that is not set is empty.
func policyRows(p wire.Policy) [][]any {
	return [][]any{
		{"default_expiry", optional(p.DefaultExpiry)},
		{"max_attempts", optionalLimit(p.MaxAttempts)},
		{"retry_delay", optional(p.RetryDelay)},
		{"max_retry_delay", optional(p.MaxRetryDelay)},
		{"max_messages", optionalLimit(p.MaxMessages)},
		{"ordered", optional(p.Ordered)},
	}
}

func optional[T any](value *T) any {
	if value == nil {
		return ""
	}
	return *value
}

func optionalLimit[N int | int64](limit *N) any {
	if limit != nil && *limit == 0 {
		return "no limit"
	}
	return optional(limit)
}

func (a *app) policyListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the project's policies",
		Example: "  busq policy list --project shop",
		Args:    between(0, 0),
		RunE: a.calling(func(ctx context.Context, c *client.Client, _ []string) error {
			policies, err := c.Policies(ctx)
			if err != nil {
				return err
			}
			header := []any{"PATTERN"}
			for _, field := range policyRows(wire.Policy{}) {
				header = append(header, strings.ToUpper(field[0].(string)))
			}
			return list(a.output, policies, "The project has no policy.", header, func(policy wire.Policy) []any {
				row := []any{policy.Pattern}
				for _, field := range policyRows(policy) {
					row = append(row, field[1])
				}
				return row
			})
		}),
	}
}

func (a *app) policySetCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "set PATTERN",
		Short: "Replace the policy for a pattern",
		Long: `Replace the policy for a pattern with one that has just the given fields, and say
which that erases. A queue takes each field from the most specific matching policy
that sets it.`,
		Example: `  busq policy set 'jobs.>' --max-attempts 5 --retry-delay 10s
  busq policy set 'orders.*' --ordered`,
		Args: between(1, 1),
	}
	flags := command.Flags()
	var expiry, retryDelay, maxRetryDelay time.Duration
	durationFlag(flags, &expiry, "default-expiry", 0, "the expiry of a message that names none, or never")
	maxAttempts := flags.Int("max-attempts", 0, "a message is dead after this many locks; 0 is no limit")
	durationFlag(flags, &retryDelay, "retry-delay", 0, "the wait after a failed attempt; it doubles each time")
	durationFlag(flags, &maxRetryDelay, "max-retry-delay", 0, "the most to which that wait grows")
	maxMessages := flags.Int64("max-messages", 0, "refuse pushes past this many in a queue; 0 is no limit")
	ordered := flags.Bool("ordered", false, "hand out one message of each queue at a time")
	command.MarkFlagsOneRequired("default-expiry", "max-attempts", "retry-delay", "max-retry-delay", "max-messages", "ordered")
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
		before, err := c.Policies(ctx)
		if err != nil {
			return err
		}
		policy, err := c.SetPolicy(ctx, wire.Policy{
			Pattern:       arguments[0],
			DefaultExpiry: givenDuration(command, "default-expiry", expiry),
			MaxAttempts:   given(command, "max-attempts", maxAttempts),
			RetryDelay:    givenDuration(command, "retry-delay", retryDelay),
			MaxRetryDelay: givenDuration(command, "max-retry-delay", maxRetryDelay),
			MaxMessages:   given(command, "max-messages", maxMessages),
			Ordered:       given(command, "ordered", ordered),
		})
		if err != nil {
			return err
		}
		if erased := erasedFields(before, policy); len(erased) > 0 {
			a.note("The policy for %s no longer sets %s.", arguments[0], strings.Join(erased, ", "))
		}
		return a.show(policy, append([][]any{{"pattern", arguments[0]}}, policyRows(policy)...))
	})
	return command
}

// erasedFields names what the policy that was replaced had set, and its replacement does not.
func erasedFields(before []wire.Policy, policy wire.Policy) (erased []string) {
	replaced := slices.IndexFunc(before, func(p wire.Policy) bool { return p.Pattern == policy.Pattern })
	if replaced < 0 {
		return nil
	}
	now := policyRows(policy)
	for i, field := range policyRows(before[replaced]) {
		if field[1] != "" && now[i][1] == "" {
			erased = append(erased, fmt.Sprintf("%s (was %v)", field...))
		}
	}
	return erased
}

func (a *app) policyDeleteCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "delete PATTERN",
		Short:   "Delete the policy for a pattern",
		Example: "  busq policy delete 'jobs.>'",
		Args:    between(1, 1),
	}
	consent := a.consentFor(command)
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
		if err := consent.ask("delete the policy for %s", arguments[0]); err != nil {
			return err
		}
		if err := c.DeletePolicy(ctx, arguments[0]); err != nil {
			return err
		}
		return a.done(map[string]string{"deleted": arguments[0]}, "Deleted the policy for %s.", arguments[0])
	})
	return command
}

func (a *app) settingsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "settings",
		Short: "Show the cluster's settings, and change those given",
		Example: `  busq settings
  busq settings --default-expiry 7d --history-retention 48h`,
		Args: between(0, 0),
	}
	var expiry, retention time.Duration
	durationFlag(command.Flags(), &expiry, "default-expiry", 0, "the expiry where neither message nor policy names one, or never")
	durationFlag(command.Flags(), &retention, "history-retention", 0, "how long history is kept; 0 turns it off")
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, _ []string) error {
		settings := wire.Settings{
			DefaultExpiry:    givenDuration(command, "default-expiry", expiry),
			HistoryRetention: givenDuration(command, "history-retention", retention),
		}
		var err error
		if settings == (wire.Settings{}) {
			settings, err = c.Settings(ctx)
		} else {
			settings, err = c.ChangeSettings(ctx, settings)
		}
		if err != nil {
			return err
		}
		return a.show(settings, [][]any{
			{"default_expiry", optional(settings.DefaultExpiry)}, {"history_retention", optional(settings.HistoryRetention)},
		})
	})
	return command
}
