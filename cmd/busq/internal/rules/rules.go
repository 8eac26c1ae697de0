// Package rules is 'busq apply': it reads a file of policies, bindings, schedules and SQS queues, compares it with a
// project's present rules, and makes the changes.
//
// A rule's fields are those of the API's type, and its checks are the ones that the server calls. A file is checked
// whole before anything is changed. What depends on the cluster's state, such as the number of rules that a project
// holds, is left to the cluster, and deletions come last so that such a refusal destroys nothing.
package rules

import (
	"context"
	"fmt"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/payload"
	"github.com/busq/busq/queue"
)

// A rule is a policy, a binding, a schedule or an SQS queue. It is a pointer to a struct whose first field is its name.
type rule interface {
	// validate returns an error if no cluster would accept the rule.
	validate() error
	// normalize unsets the fields that hold their defaults, so that equal rules compare and print alike.
	normalize()
	// checkRights returns an error if the caller may not set or delete the rule.
	checkRights(*queue.Caller) error
	set(context.Context, *client.Client) error
}

func nameOf(r rule) string { return *payload.FieldsOf(r)[0].Target().(*string) }

// A kind is one section of a file of rules.
type kind struct {
	name, section string
	newRule       func() rule
	// list reads one page of the project's rules. The cursor of the next page is nil after the last.
	list func(context.Context, *client.Client, client.Page) (rules []rule, next *string, err error)
	// prepare, if set, is called before the changes of this kind are made.
	prepare func(context.Context, *client.Client, []Change) error
	// delete is nil for a kind that --prune leaves alone.
	delete func(c *client.Client, ctx context.Context, name string) error
}

// kinds is the order in which rules are set, and the reverse of the order in which they are deleted. So a subject is
// never copy_only before its bindings exist, and a schedule's first push meets both.
var kinds = []*kind{bindings, policies, sqsQueues, schedules}

// nameField returns the name of the field that names a rule of this kind.
func (k *kind) nameField() string { return payload.FieldsOf(k.newRule())[0].Name }

// A ruleSet holds rules by kind, in the order of their file or their list.
type ruleSet map[*kind][]rule

func currentRules(ctx context.Context, c *client.Client) (ruleSet, error) {
	rules := ruleSet{}
	for _, kind := range kinds {
		page := client.Page{Max: wire.MaxBatch}
		for {
			listed, next, err := kind.list(ctx, c, page)
			if err != nil {
				return nil, fmt.Errorf("reading the %s: %w", kind.section, err)
			}
			for _, r := range listed {
				r.normalize()
			}
			rules[kind] = append(rules[kind], listed...)
			if next == nil {
				break
			}
			page.After = *next
		}
	}
	return rules, nil
}

// Export returns the project's rules as a file that Plan reads, in YAML or in JSON.
func Export(ctx context.Context, c *client.Client, asJSON bool) ([]byte, error) {
	rules, err := currentRules(ctx, c)
	if err != nil {
		return nil, err
	}
	return format(rules, asJSON)
}

func unsetIfDefault[Word ~string](word *Word, byDefault Word) {
	if *word == byDefault {
		*word = ""
	}
}
