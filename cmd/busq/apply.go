package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/busq/busq/api/client"
)

func (a *app) applyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "apply FILE",
		Short: "Set a project's policies, bindings and schedules from a file",
		Long: `Make a project's policies, bindings and schedules those of a YAML or JSON file, and
print what changes; - is standard input. The whole file is checked first, so a bad
one changes nothing. Rules that it does not name stay, unless --prune is given. If
it is cut short, repeating it finishes it. --export writes such a file.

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
			return between(1, 1)(command, arguments)
		}
		if len(arguments) > 0 {
			return errors.New("--export takes no file; redirect its output")
		}
		return needs(command, "applying a file", "dry-run", "prune", "yes")
	}
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
		if *export {
			return a.exportRules(ctx, c)
		}
		changes, err := planFile(ctx, c, arguments[0], *prune)
		if err != nil {
			return fmt.Errorf("%w\nNothing was changed", err)
		}
		err = list(a.output, changes, "Nothing needs to change.", []any{"ACTION", "KIND", "NAME", "FIELDS"},
			func(x change) []any { return []any{x.Action, x.Kind, x.Name, strings.Join(x.Fields, ", ")} })
		if err != nil || *dryRun || len(changes) == 0 {
			return err
		}
		if first := slices.IndexFunc(changes, change.deletes); first >= 0 {
			if err := consent.ask("delete %s", count(len(changes)-first, "rule")); err != nil {
				return err
			}
		}
		if err := carryOut(ctx, c, changes); err != nil || a.json {
			return err
		}
		a.note("Made %s.", count(len(changes), "change"))
		return nil
	})
	return command
}

func (a *app) exportRules(ctx context.Context, c *client.Client) error {
	rules, err := currentRules(ctx, c)
	if err != nil {
		return err
	}
	text, err := formatRules(rules, a.json)
	if err == nil {
		_, err = a.data.Write(text)
	}
	return err
}

// carryOut makes the changes. Neighbours of one kind go several at once, and all end before the next kind begins.
func carryOut(ctx context.Context, c *client.Client, changes []change) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	bar := newBar("applying", int64(len(changes)))
	defer func() { _ = bar.Finish() }()
	var made atomic.Int64
	for rest := changes; len(rest) > 0; {
		calls, starting := errgroup.WithContext(ctx)
		calls.SetLimit(parallelCalls)
		for first := rest[0]; len(rest) > 0 && rest[0].kind == first.kind && rest[0].deletes() == first.deletes(); rest = rest[1:] {
			x := rest[0]
			calls.Go(func() (err error) {
				switch {
				case starting.Err() != nil:
					return starting.Err()
				case x.deletes():
					err = x.kind.delete(c, ctx, x.Name)
				default:
					err = x.rule.set(ctx, c)
				}
				if err != nil {
					return fmt.Errorf("%v: %w", x, err)
				}
				made.Add(1)
				return bar.Add(1)
			})
		}
		if err := calls.Wait(); err != nil {
			return stoppedAfter(err, fmt.Sprintf("Made %d of %s", made.Load(), count(len(changes), "change")), "repeat the command")
		}
	}
	return nil
}
