package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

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
		{"max_locked", optionalLimit(p.MaxLocked)},
		{"rate", optional(p.Rate)},
		{"paused", optional(p.Paused)},
		{"max_payload", optional(p.MaxPayload)},
		{"copy_only", optional(p.CopyOnly)},
		{"retain", optional(p.Retain)},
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
			}, "MAX_LOCKED", "RATE", "PAUSED", "MAX_PAYLOAD", "COPY_ONLY", "RETAIN")
		}),
	}
}

func (a *app) policySetCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "set PATTERN",
		Short: "Replace the policy for a pattern",
		Long: `Replace the policy for a pattern with one that has just the given fields, and say
which that erases; --merge keeps the others. A queue takes each field from the most
specific matching policy that sets it.`,
		Example: `  busq policy set 'jobs.>' --max-attempts 5 --retry-delay 10s
  busq policy set 'orders.*' --ordered
  busq policy set 'mail.>' --rate 10/1s --max-locked 3
  busq policy set 'mail.>' --merge --paused`,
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
	maxLocked := flags.Int64("max-locked", 0, "the most of a queue's messages that are locked at once; 0 is no limit")
	var rate wire.Rate
	flags.Var(&rate, "rate", "the most that a queue hands out in any stretch of time, as in 10/1s")
	paused := flags.Bool("paused", false, "hand out nothing; =false resumes")
	var maxPayload byteSize
	flags.Var(&maxPayload, "max-payload", "the largest payload, up to 4MiB; unset, it is 256KiB")
	copyOnly := flags.Bool("copy-only", false, "store nothing here, only the copies that bindings make")
	retain := flags.Bool("retain", false, "keep only each entity's newest message, for 'busq listen --retained'")
	var names []string
	flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	command.MarkFlagsOneRequired(names...)
	merge := flags.Bool("merge", false, "keep the policy's other fields")
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
		before, err := c.Policies(ctx)
		if err != nil {
			return err
		}
		policy := wire.Policy{
			Pattern:       arguments[0],
			DefaultExpiry: givenDuration(command, "default-expiry", expiry),
			MaxAttempts:   given(command, "max-attempts", maxAttempts),
			RetryDelay:    givenDuration(command, "retry-delay", retryDelay),
			MaxRetryDelay: givenDuration(command, "max-retry-delay", maxRetryDelay),
			MaxMessages:   given(command, "max-messages", maxMessages),
			Ordered:       given(command, "ordered", ordered),
			MaxLocked:     given(command, "max-locked", maxLocked),
			Rate:          given(command, "rate", &rate),
			Paused:        given(command, "paused", paused),
			MaxPayload:    given(command, "max-payload", new(int64(maxPayload))),
			CopyOnly:      given(command, "copy-only", copyOnly),
			Retain:        given(command, "retain", retain),
		}
		var old wire.Policy
		if i := slices.IndexFunc(before, func(p wire.Policy) bool { return p.Pattern == policy.Pattern }); i >= 0 {
			old = before[i]
		}
		for i, f := range policyFields(&policy) {
			if *merge && f.get() == nil {
				f.take(policyFields(&old)[i])
			}
		}
		if policy, err = c.SetPolicy(ctx, policy); err != nil {
			return err
		}
		if erased := erasedFields(old, policy); len(erased) > 0 {
			a.note("The policy for %s no longer sets %s.", arguments[0], strings.Join(erased, ", "))
		}
		return a.show(policy, append([][]any{{"pattern", arguments[0]}}, policyRows(policy)...))
	})
	return command
}

// erasedFields names what the policy that was replaced had set, and its replacement does not.
func erasedFields(old, policy wire.Policy) (erased []string) {
	now := policyRows(policy)
	for i, field := range policyRows(old) {
		if field[1] != "" && now[i][1] == "" {
			erased = append(erased, fmt.Sprintf("%s (was %v)", field...))
		}
	}
	return erased
}

func (a *app) policyDeleteCommand() *cobra.Command {
	return a.deleting("the policy for", &cobra.Command{
		Use:     "delete PATTERN",
		Short:   "Delete the policy for a pattern",
		Example: "  busq policy delete 'jobs.>'",
	}, (*client.Client).DeletePolicy)
}

// deleting completes a command that deletes one policy, binding or schedule, after asking.
func (a *app) deleting(what string, command *cobra.Command, remove func(*client.Client, context.Context, string) error) *cobra.Command {
	consent := a.consentFor(command)
	command.Args = between(1, 1)
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
		if err := consent.ask("delete %s %s", what, arguments[0]); err != nil {
			return err
		}
		if err := remove(c, ctx, arguments[0]); err != nil {
			return err
		}
		return a.done(map[string]string{"deleted": arguments[0]}, "Deleted %s %s.", what, arguments[0])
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
