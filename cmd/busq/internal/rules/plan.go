package rules

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/payload"
	"github.com/busq/busq/cmd/busq/internal/words"
	"github.com/busq/busq/queue"
)

const (
	actionAdd    = "add"
	actionChange = "change"
	actionDelete = "delete"

	// pausedField is the one field that keeps its value where a file does not name it. People pause by hand, during an
	// incident, and the next deployment must not undo that.
	pausedField = "paused"
)

// A Change is one call that Apply makes.
type Change struct {
	Action string `json:"action"`
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	// Fields describes each field that changes, with its old and new values.
	Fields []string `json:"fields,omitzero"`

	kind *kind
	rule rule
	// line is where the rule begins in the file. It is 0 for a rule that --prune changes.
	line int
}

// Prunes reports whether the change removes a rule that the file does not name, or all of it but its pause.
func (c Change) Prunes() bool { return c.line == 0 }

func (c Change) String() string {
	if c.Prunes() {
		return fmt.Sprintf("pruning %s %s", c.Kind, c.Name)
	}
	return fmt.Sprintf("line %d: %s %s", c.line, c.Kind, c.Name)
}

// Plan reads a file, or standard input for "-", and returns the changes that give the project its rules.
func Plan(ctx context.Context, c *client.Client, path string, prune bool) ([]Change, error) {
	text, err := payload.ReadFile(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	file, err := parse(text, path)
	if err != nil {
		return nil, err
	}
	current, err := currentRules(ctx, c)
	if err != nil {
		return nil, err
	}
	token, err := c.WhoAmI(ctx)
	if err != nil {
		return nil, err
	}
	caller := &queue.Caller{Role: token.Role, Send: token.Send, Receive: token.Receive}
	changes := compare(file, current, prune)
	for _, change := range changes {
		if err := change.rule.checkRights(caller); err != nil {
			return nil, fmt.Errorf("%v: %w", change, failure.FromCheck(err))
		}
		if schedule, ok := change.rule.(*scheduleRule); ok && !change.Prunes() {
			if err := schedule.checkNewLine(current[schedules]); err != nil {
				return nil, failure.Usage("%v: %v", change, err)
			}
		}
	}
	return changes, nil
}

// compare lists the changes in the order in which to make them, with those that prune last.
func compare(file *file, current ruleSet, prune bool) []Change {
	var sets, prunings []Change
	for _, kind := range kinds {
		notInFile := map[string]rule{}
		for _, r := range current[kind] {
			notInFile[nameOf(r)] = r
		}
		for _, r := range file.rules[kind] {
			change := Change{Action: actionChange, Kind: kind.name, Name: nameOf(r), kind: kind, rule: r, line: file.lines[r]}
			old, exists := notInFile[change.Name]
			delete(notInFile, change.Name)
			if !exists {
				change.Action = actionAdd
				old = kind.newRule()
			}
			if !file.namesPaused[r] {
				copyPause(r, old)
			}
			change.Fields = differences(old, r)
			if len(change.Fields) > 0 || !exists {
				sets = append(sets, change)
			}
		}
		if prune && kind.delete != nil {
			unwanted := slices.DeleteFunc(slices.Clone(current[kind]), func(r rule) bool { return notInFile[nameOf(r)] == nil })
			prunings = append(pruneRules(kind, unwanted, slices.Concat(file.rules[kind], unwanted)), prunings...)
		}
	}
	return append(sets, prunings...)
}

func copyPause(to, from rule) {
	if paused, err := payload.FieldsOf(to).Named(pausedField); err == nil {
		old, _ := payload.FieldsOf(from).Named(pausedField)
		paused.CopyFrom(old)
	}
}

// pruneRules returns the changes that remove the unwanted rules of a kind, which are among all.
func pruneRules(kind *kind, unwanted, all []rule) (changes []Change) {
	for _, r := range unwanted {
		change := Change{Action: actionDelete, Kind: kind.name, Name: nameOf(r), kind: kind, rule: r}
		if policy, ok := r.(*policyRule); ok {
			if pause := policy.pauseToKeep(all); pause != nil {
				change.Action = actionChange
				change.rule = pause
				change.Fields = differences(r, pause)
			}
		}
		if change.Action == actionDelete || len(change.Fields) > 0 {
			changes = append(changes, change)
		}
	}
	return changes
}

// differences describes how the fields of a rule change. It leaves out the first field, which is the rule's name.
func differences(old, now rule) []string {
	return fieldDifferences(payload.FieldsOf(old)[1:], payload.FieldsOf(now)[1:])
}

func fieldDifferences(old, now payload.Fields) (found []string) {
	shown := func(value []byte) string { return words.Shorten(words.Unquoted(value)) }
	for i, field := range now {
		if nested := field.Nested(); nested != nil {
			found = append(found, fieldDifferences(old[i].Nested(), nested)...)
			continue
		}
		switch was, is := old[i].Get(), field.Get(); {
		case bytes.Equal(was, is):
		case was == nil:
			found = append(found, fmt.Sprintf("%s %s", field.Name, shown(is)))
		case is == nil:
			found = append(found, fmt.Sprintf("%s unset (was %s)", field.Name, shown(was)))
		default:
			found = append(found, fmt.Sprintf("%s %s (was %s)", field.Name, shown(is), shown(was)))
		}
	}
	return found
}
