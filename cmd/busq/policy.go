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
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/payload"
	"github.com/busq/busq/cmd/busq/internal/words"
)

func (a *app) policyCommand() *cobra.Command {
	return parentCommand("policy", "Set attempts, retry delays, limits and order for queues",
		a.policyListCommand(), a.policySetCommand(), a.policyDeleteCommand())
}

// policyHelp is the help of the flag for each field of a policy, by the field's name in the API.
var policyHelp = map[string]string{
	"default_expiry":  "the expiry of a message that names none, or never",
	"max_attempts":    "a message is dead after this many locks; 0 is no limit",
	"retry_delay":     "the wait after a failed attempt; it doubles each time",
	"max_retry_delay": "the most to which that wait grows",
	"max_run":         "the longest that one attempt lasts; 0 is no limit",
	"max_messages":    "refuse pushes past this many in a queue; 0 is no limit",
	"ordered":         "hand out one message of each queue at a time",
	"max_locked":      "the most of a queue's messages that are locked at once; 0 is no limit",
	"rate":            "the most that a queue hands out in any stretch of time, as in 10/1s",
	"paused":          "hand out nothing; =false resumes",
	"max_payload":     "the largest payload, up to 4MiB; unset, it is 256KiB",
	"copy_only":       "store nothing here, only the copies that bindings make",
	"retain":          "keep only each entity's newest message, for 'busq listen --retained'",
}

// policyFields returns the fields of a policy that follow its pattern.
func policyFields(policy *wire.Policy) payload.Fields { return payload.FieldsOf(policy)[1:] }

// policyRows returns a row of a name and a value for each field of a policy. A value that is not set is empty.
func policyRows(policy wire.Policy) (rows [][]any) {
	for _, field := range policyFields(&policy) {
		value := words.Unquoted(field.Get())
		if value == "0" {
			value = "no limit"
		}
		rows = append(rows, []any{field.Name, value})
	}
	return rows
}

// optional returns the value that a pointer points to, for a table. It returns an empty cell for nil.
func optional[T any](value *T) any {
	if value == nil {
		return ""
	}
	return *value
}

func (a *app) policyListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the project's policies",
		Example: "  busq policy list --project shop",
		Args:    argumentCount(0, 0),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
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
			}, header[1:]...)
		}),
	}
}

func (a *app) policySetCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "set PATTERN",
		Short: "Set fields of the policy for a pattern",
		Long: `Set the given fields of the policy for a pattern, and keep its other fields. With
--merge=false the policy has only the given fields. A queue takes each field from the
most specific matching policy that sets it.`,
		Example: `  busq policy set 'jobs.>' --max-attempts 5 --retry-delay 10s
  busq policy set 'orders.*' --ordered
  busq policy set 'mail.>' --rate 10/1s --max-locked 3
  busq policy set 'mail.>' --paused
  busq policy set 'mail.>' --unset paused,rate`,
		Args: argumentCount(1, 1),
	}
	var policy wire.Policy
	readFlags := addPolicyFlags(command, &policy)
	unset := command.Flags().StringSlice("unset", nil, "remove these `FIELDS`, so that a wider policy or the default holds")
	var names []string
	command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	command.MarkFlagsOneRequired(names...)
	merge := command.Flags().Bool("merge", true, "with =false, erase the policy's other fields")
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		readFlags()
		policy.Pattern = arguments[0]
		removed, err := unsetFields(&policy, *unset)
		if err != nil {
			return err
		}
		all, err := c.Policies(ctx)
		if err != nil {
			return err
		}
		var old wire.Policy
		if i := slices.IndexFunc(all, func(p wire.Policy) bool { return p.Pattern == policy.Pattern }); i >= 0 {
			old = all[i]
		}
		oldFields := policyFields(&old)
		for i, field := range policyFields(&policy) {
			if *merge && field.Get() == nil && !removed[field.Name] {
				field.CopyFrom(oldFields[i])
			}
		}
		stored, err := c.SetPolicy(ctx, policy)
		if err != nil {
			return err
		}
		if erased := erasedFields(old, stored); len(erased) > 0 {
			a.note("The policy for %s no longer sets %s.", policy.Pattern, strings.Join(erased, ", "))
		}
		return a.show(stored, append([][]any{{"pattern", policy.Pattern}}, policyRows(stored)...))
	})
	return command
}

// addPolicyFlags declares a flag for each field of a policy. A new field needs only its line in policyHelp. Once the
// command line is parsed, readFlags leaves the policy with just the fields whose flags were given.
func addPolicyFlags(command *cobra.Command, policy *wire.Policy) (readFlags func()) {
	flags := command.Flags()
	var typed wire.Policy
	for _, field := range policyFields(&typed) {
		name := flagName(field.Name)
		help := policyHelp[field.Name]
		switch target := field.Target().(type) {
		case **wire.Duration:
			*target = new(wire.Duration)
			durationFlag(flags, (*time.Duration)(*target), name, 0, help)
		case **wire.Rate:
			*target = new(wire.Rate)
			flags.Var(*target, name, help)
		case **bool:
			*target = flags.Bool(name, false, help)
		case **int:
			*target = flags.Int(name, 0, help)
		case **int64:
			*target = new(int64)
			if field.Name == "max_payload" {
				flags.Var((*byteSize)(*target), name, help)
			} else {
				flags.Int64Var(*target, name, 0, help)
			}
		default:
			panic(fmt.Sprintf("the field %s, of type %T, has no kind of flag", field.Name, target))
		}
	}
	return func() {
		typedFields := policyFields(&typed)
		for i, field := range policyFields(policy) {
			if flags.Changed(flagName(field.Name)) {
				field.CopyFrom(typedFields[i])
			}
		}
	}
}

// unsetFields checks the values of --unset, which are written as flags or as fields, and returns the fields' names.
func unsetFields(policy *wire.Policy, typed []string) (map[string]bool, error) {
	names := map[string]bool{}
	for _, name := range typed {
		field, err := policyFields(policy).Named(strings.ReplaceAll(name, "-", "_"))
		if err != nil {
			return nil, failure.Usage("--unset: %v", err)
		}
		if field.Get() != nil {
			return nil, failure.Usage("give --%s or --unset %s, not both", flagName(field.Name), name)
		}
		names[field.Name] = true
	}
	return names, nil
}

// erasedFields describes the fields that the old policy had set, and that its replacement does not set.
func erasedFields(old, replacement wire.Policy) (erased []string) {
	now := policyRows(replacement)
	for i, field := range policyRows(old) {
		if field[1] != "" && now[i][1] == "" {
			erased = append(erased, fmt.Sprintf("%s (was %v)", field...))
		}
	}
	return erased
}

func (a *app) policyDeleteCommand() *cobra.Command {
	return a.deleteRuleCommand("the policy for", &cobra.Command{
		Use:     "delete PATTERN",
		Short:   "Delete the policy for a pattern",
		Example: "  busq policy delete 'jobs.>'",
	}, (*client.Client).DeletePolicy)
}

type deleteRuleFunc func(c *client.Client, ctx context.Context, name string) error

// deleteRuleCommand completes a command that deletes one policy, binding or schedule, after asking.
func (a *app) deleteRuleCommand(what string, command *cobra.Command, remove deleteRuleFunc) *cobra.Command {
	consent := a.consentFor(command)
	command.Args = argumentCount(1, 1)
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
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
