package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/cmd/busq/internal/rules"
	"github.com/busq/busq/cmd/busq/internal/words"
)

func (a *app) applyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "apply FILE",
		Short: "Set policies, bindings, schedules and SQS queues from a file",
		Long: `Make a project's policies, bindings, schedules and SQS queues those of a YAML or JSON
file, and print what changes; - is standard input. The whole file is checked first.
Rules that it does not name stay, unless --prune is given. SQS queues always stay,
and "paused" changes only where the file names it. If the command is cut short,
repeating it finishes it. --export writes such a file.

  policies:
    - {pattern: orders.>, copy_only: true}
  bindings:
    - {subject: billing, from: [orders.>]}
  schedules:
    - name: nightly-report
      cron: 0 2 * * *
      message: {subject: reports, payload: {kind: sales}}`,
		Example: `  busq apply --export > rules.yaml
  busq apply rules.yaml --prune --dry-run`,
	}
	dryRun := command.Flags().Bool("dry-run", false, "print what would change, and change nothing")
	prune := command.Flags().Bool("prune", false, "also delete the rules that the file does not name")
	consent := a.consentFor(command)
	export := command.Flags().Bool("export", false, "write the present rules to standard output, in place of reading a file")
	command.Args = func(command *cobra.Command, arguments []string) error {
		if !*export {
			return argumentCount(1, 1)(command, arguments)
		}
		if len(arguments) > 0 {
			return errors.New("--export takes no file; redirect its output")
		}
		return rejectFlags(command, "applying a file", "dry-run", "prune", "yes")
	}
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		if *export {
			return a.exportRules(ctx, c)
		}
		changes, err := rules.Plan(ctx, c, arguments[0], *prune)
		if err != nil {
			return fmt.Errorf("%w\nNothing was changed", err)
		}
		err = list(a.output, changes, "Nothing needs to change.", []any{"ACTION", "KIND", "NAME", "FIELDS"},
			func(x rules.Change) []any { return []any{x.Action, x.Kind, x.Name, strings.Join(x.Fields, ", ")} })
		if err != nil || *dryRun || len(changes) == 0 {
			return err
		}
		if first := slices.IndexFunc(changes, rules.Change.Prunes); first >= 0 {
			if err := consent.ask("delete %s", words.Count(len(changes)-first, "rule")); err != nil {
				return err
			}
		}
		ctx, stop := interruptible(ctx)
		defer stop()
		if err := rules.Apply(ctx, c, changes); err != nil || a.json {
			return err
		}
		a.note("Made %s.", words.Count(len(changes), "change"))
		return nil
	})
	return command
}

func (a *app) exportRules(ctx context.Context, c *client.Client) error {
	text, err := rules.Export(ctx, c, a.json)
	if err != nil {
		return err
	}
	// The start of a YAML file may be valid, and --prune would apply it. So a file gets all of the text or none.
	_, err = a.stdout().Write([][]byte{text})
	return err
}
