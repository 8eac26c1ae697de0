package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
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

// A change is one call that apply makes.
type change struct {
	// Action is add, change or delete.
	Action string   `json:"action"`
	Kind   string   `json:"kind"`
	Name   string   `json:"name"`
	Fields []string `json:"fields,omitzero"`

	kind *ruleKind
	rule rule
	// line is 0 for a rule that is not in the file.
	line int
}

func (x change) deletes() bool { return x.line == 0 }

func (x change) String() string {
	if x.deletes() {
		return fmt.Sprintf("deleting %s %s", x.Kind, x.Name)
	}
	return fmt.Sprintf("line %d: %s %s", x.line, x.Kind, x.Name)
}

func planFile(ctx context.Context, c *client.Client, path string, prune bool) ([]change, error) {
	text, err := readFile(path, maxRulesBytes)
	if err != nil {
		return nil, err
	}
	file, err := parseRules(text)
	if err != nil {
		return nil, err
	}
	current, err := currentRules(ctx, c)
	if err != nil {
		return nil, err
	}
	changes := plan(file, current, prune)
	return changes, checkAllowed(ctx, c, changes)
}

// plan lists the changes in the order in which to make them, with the deletions last.
func plan(file *rulesFile, current ruleSet, prune bool) []change {
	var sets, deletions []change
	for _, kind := range ruleKinds {
		unnamed := map[string]rule{}
		for _, r := range current[kind] {
			unnamed[nameOf(r)] = r
		}
		for _, r := range file.rules[kind] {
			x := change{Action: "change", Kind: kind.name, Name: nameOf(r), kind: kind, rule: r, line: file.lines[r]}
			old, exists := unnamed[x.Name]
			if delete(unnamed, x.Name); !exists {
				x.Action, old = "add", kind.make()
			}
			if x.Fields = differences(old.fields()[1:], r.fields()[1:]); len(x.Fields) > 0 || !exists {
				sets = append(sets, x)
			}
		}
		var strays []change
		for _, r := range current[kind] {
			if prune && unnamed[nameOf(r)] != nil {
				strays = append(strays, change{Action: "delete", Kind: kind.name, Name: nameOf(r), kind: kind, rule: r})
			}
		}
		deletions = append(strays, deletions...)
	}
	return append(sets, deletions...)
}

func differences(old, now fields) (found []string) {
	for i, f := range now {
		if nested, ok := f.target.(fields); ok {
			found = append(found, differences(old[i].target.(fields), nested)...)
			continue
		}
		switch was, is := old[i].get(), f.get(); {
		case bytes.Equal(was, is):
		case was == nil:
			found = append(found, fmt.Sprintf("%s %s", f.name, shorten(unquoted(is))))
		case is == nil:
			found = append(found, fmt.Sprintf("%s unset (was %s)", f.name, shorten(unquoted(was))))
		default:
			found = append(found, fmt.Sprintf("%s %s (was %s)", f.name, shorten(unquoted(is)), shorten(unquoted(was))))
		}
	}
	return found
}

// checkAllowed finds what the cluster would refuse part way, for the token's rights or for want of an upgrade.
func checkAllowed(ctx context.Context, c *client.Client, changes []change) error {
	token, err := c.WhoAmI(ctx)
	if err != nil {
		return err
	}
	// A token that may not see the format changes no policy, so its first change would be the one refused.
	cluster, err := c.Cluster(ctx)
	if err != nil && !errors.Is(err, client.ErrForbidden) {
		return err
	}
	const rulesFormat = 2
	waiting := err == nil && cluster.Format < rulesFormat
	for _, x := range changes {
		if err := x.rule.permit(token); err != nil {
			return fail(wire.CodeForbidden, "%v: %v", x, err)
		}
		if waiting && x.rule.needsUpgrade() {
			return fail(wire.CodeUpgradeNeeded, "%v needs the cluster's upgrade; run 'busq cluster upgrade'", x)
		}
	}
	return nil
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
