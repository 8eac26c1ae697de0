package rules

import (
	"context"
	"slices"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/log/role"
	"github.com/busq/busq/queue"
)

var policies = &kind{
	name:    "policy",
	section: "policies",
	newRule: func() rule { return &policyRule{} },
	list:    listPolicies,
	delete:  (*client.Client).DeletePolicy,
}

type policyRule struct{ wire.Policy }

func listPolicies(ctx context.Context, c *client.Client, _ client.Page) (rules []rule, next *string, err error) {
	all, err := c.Policies(ctx)
	for _, policy := range all {
		rules = append(rules, &policyRule{Policy: policy})
	}
	return rules, nil, err
}

func (p *policyRule) validate() error {
	if err := subject.CheckPattern(p.Pattern); err != nil {
		return err
	}
	return p.Validate()
}

// normalize changes nothing, because a field that is set to its default overrides a wider policy.
func (*policyRule) normalize() {}

func (p *policyRule) checkRights(caller *queue.Caller) error {
	if !caller.Role.Has(role.Administer) {
		return failure.New(wire.CodeForbidden, "only an admin may change policies")
	}
	return caller.MayReceive(p.Pattern)
}

func (p *policyRule) set(ctx context.Context, c *client.Client) error {
	_, err := c.SetPolicy(ctx, p.Policy)
	return err
}

// pauseToKeep returns what must remain of a policy that --prune would delete, so that no queue is paused or resumed:
// a policy with only its paused field. It returns nil if the policy can go whole.
func (p *policyRule) pauseToKeep(others []rule) rule {
	overridden := func(other rule) bool {
		wider := other.(*policyRule)
		return wider.Paused != nil && *wider.Paused && subject.Overlap(wider.Pattern, p.Pattern)
	}
	if p.Paused == nil || !*p.Paused && !slices.ContainsFunc(others, overridden) {
		return nil
	}
	return &policyRule{Policy: wire.Policy{Pattern: p.Pattern, Paused: p.Paused}}
}
