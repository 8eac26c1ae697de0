package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

const actionAdd, actionChange, actionDelete = "add", "change", "delete"

// A change is one call that apply makes.
type change struct {
	Action string   `json:"action"`
	Kind   string   `json:"kind"`
	Name   string   `json:"name"`
	Fields []string `json:"fields,omitzero"`

	kind *ruleKind
	rule rule
	// line is 0 for a rule that is not in the file.
	line int
}

func (x change) deletes() bool { return x.Action == actionDelete }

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
	settings, err := c.Settings(ctx)
	if err != nil {
		return nil, err
	}
	changes := plan(file, current, prune)
	if err := checkLimits(changes, current, settings); err != nil {
		return nil, err
	}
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
			x := change{Action: actionChange, Kind: kind.name, Name: nameOf(r), kind: kind, rule: r, line: file.lines[r]}
			old, exists := unnamed[x.Name]
			if delete(unnamed, x.Name); !exists {
				x.Action, old = actionAdd, kind.make()
			}
			if x.Fields = differences(old.fields()[1:], r.fields()[1:]); len(x.Fields) > 0 || !exists {
				sets = append(sets, x)
			}
		}
		var strays []change
		for _, r := range current[kind] {
			if prune && unnamed[nameOf(r)] != nil {
				strays = append(strays, change{Action: actionDelete, Kind: kind.name, Name: nameOf(r), kind: kind, rule: r})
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

// checkLimits finds what the cluster would refuse part way, for a project's limits or a queue's. Deletions come last,
// so they make no room.
func checkLimits(changes []change, current ruleSet, settings wire.Settings) error {
	limits := &queueLimits{maxPayload: wire.MaxPayloadBytes, expiry: settings.DefaultExpiry}
	held, bound := map[*ruleKind]int{}, map[string]int{}
	patterns := 0
	hold := func(r rule) error {
		switch r := r.(type) {
		case *policyRule:
			limits.policies.Set(r.Pattern, &r.Policy)
		case *bindingRule:
			patterns += len(r.From) - bound[r.Subject]
			if bound[r.Subject] = len(r.From); patterns > maxBoundPatterns {
				return usage("a project's bindings have at most %d patterns in all", maxBoundPatterns)
			}
		case *scheduleRule:
			size, _ := checkDraft(&r.Message)
			return limits.checkPush(&r.Message, size)
		}
		return nil
	}
	for kind, rules := range current {
		held[kind] = len(rules)
		for _, r := range rules {
			_ = hold(r) // what stays as it is cannot be refused
		}
	}
	for _, x := range changes {
		if x.deletes() {
			break
		}
		if x.Action == actionAdd {
			held[x.kind]++
		}
		if held[x.kind] > x.kind.most {
			return usage("%v: a project holds at most %d %s; delete some first", x, x.kind.most, x.kind.section)
		}
		if err := hold(x.rule); err != nil {
			return fmt.Errorf("%v: %w", x, err)
		}
	}
	return nil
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
