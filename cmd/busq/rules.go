package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/queue/timing"
)

// A rule is a policy, a binding or a schedule.
type rule interface {
	// fields starts with the one that names the rule.
	fields() fields
	// check judges what no one field decides.
	check() error
	// normalize unsets the fields that hold their defaults, so that equal rules compare and print alike.
	normalize()
	// permit says why a token may not make or delete the rule.
	permit(wire.Token) error
	needsUpgrade() bool
	set(context.Context, *client.Client) error
}

func nameOf(r rule) string { return *r.fields()[0].target.(*string) }

// A ruleKind is one section of a file of rules.
type ruleKind struct {
	name, section string
	// most is how many a project holds.
	most   int
	make   func() rule
	list   func(context.Context, *client.Client) ([]rule, error)
	delete func(c *client.Client, ctx context.Context, name string) error
}

// ruleKinds is the order in which rules are set, and the reverse of that in which they are deleted. So a subject is
// never copy_only before its bindings exist, and a schedule's first push meets both.
var ruleKinds = []*ruleKind{
	{"binding", "bindings", 10_000, func() rule { return &bindingRule{} }, listBindings, (*client.Client).DeleteBinding},
	{"policy", "policies", 1000, func() rule { return &policyRule{} }, listPolicies, (*client.Client).DeletePolicy},
	{"schedule", "schedules", 100_000, func() rule { return &scheduleRule{} }, listSchedules, (*client.Client).DeleteSchedule},
}

// maxBoundPatterns is how many patterns a project's bindings hold together.
const maxBoundPatterns = 50_000

// A ruleSet holds rules by kind, in the order of their file or their list.
type ruleSet map[*ruleKind][]rule

func currentRules(ctx context.Context, c *client.Client) (ruleSet, error) {
	rules := ruleSet{}
	for _, kind := range ruleKinds {
		listed, err := kind.list(ctx, c)
		// Before its upgrade a cluster has only policies, and a node of the first release lacks the other routes.
		if code := codeOf(err); err != nil && code != wire.CodeUpgradeNeeded && code != wire.CodeNotFound {
			return nil, fmt.Errorf("reading the %s: %w", kind.section, err)
		}
		for _, r := range listed {
			r.normalize()
		}
		rules[kind] = listed
	}
	return rules, nil
}

type policyRule struct{ wire.Policy }

func listPolicies(ctx context.Context, c *client.Client) (rules []rule, err error) {
	policies, err := c.Policies(ctx)
	for _, policy := range policies {
		rules = append(rules, &policyRule{policy})
	}
	return rules, err
}

func policyFields(p *wire.Policy) fields {
	return fields{
		{"pattern", &p.Pattern, func() error { return subject.CheckPattern(p.Pattern) }},
		{"default_expiry", &p.DefaultExpiry, aboveZero(&p.DefaultExpiry)},
		{"max_attempts", &p.MaxAttempts, inRange(&p.MaxAttempts, 0, math.MaxInt32)},
		{"retry_delay", &p.RetryDelay, inRange(&p.RetryDelay, 0, wire.MaxDuration)},
		{"max_retry_delay", &p.MaxRetryDelay, inRange(&p.MaxRetryDelay, 0, wire.MaxDuration)},
		{"max_messages", &p.MaxMessages, inRange(&p.MaxMessages, 0, math.MaxInt64)},
		{"ordered", &p.Ordered, nil},
		{"max_locked", &p.MaxLocked, inRange(&p.MaxLocked, 0, math.MaxInt32)},
		{"rate", &p.Rate, nil},
		{"paused", &p.Paused, nil},
		{"max_payload", &p.MaxPayload, inRange(&p.MaxPayload, 1, wire.MaxQueuePayloadBytes)},
		{"copy_only", &p.CopyOnly, nil},
		{"retain", &p.Retain, nil},
	}
}

func (p *policyRule) fields() fields { return policyFields(&p.Policy) }
func (*policyRule) check() error     { return nil }

// normalize has nothing to do: a default that is set overrides a wider policy.
func (*policyRule) normalize() {}

func (*policyRule) permit(token wire.Token) error {
	if token.Role != wire.RoleAdmin {
		return errors.New("only an admin may change policies")
	}
	return nil
}

func (p *policyRule) needsUpgrade() bool {
	return p.MaxLocked != nil || p.Rate != nil || p.Paused != nil || p.MaxPayload != nil || p.CopyOnly != nil || p.Retain != nil
}

func (p *policyRule) set(ctx context.Context, c *client.Client) error {
	_, err := c.SetPolicy(ctx, p.Policy)
	return err
}

type bindingRule struct{ wire.Binding }

func listBindings(ctx context.Context, c *client.Client) (rules []rule, err error) {
	bindings, err := readBindings(ctx, c, everyPage())
	for _, binding := range bindings {
		rules = append(rules, &bindingRule{binding})
	}
	return rules, err
}

func (b *bindingRule) fields() fields {
	return fields{
		{"subject", &b.Subject, func() error { return subject.Check(b.Subject) }},
		{"from", &b.From, func() error {
			for _, pattern := range b.From {
				if err := subject.CheckPattern(pattern); err != nil {
					return err
				}
			}
			return nil
		}},
		{"when_full", &b.WhenFull, oneOf(&b.WhenFull, whenFullChoices)},
	}
}

func (b *bindingRule) check() error {
	if len(b.From) == 0 || len(b.From) > wire.MaxBindingPatterns {
		return fmt.Errorf("from must list 1 to %d patterns", wire.MaxBindingPatterns)
	}
	return nil
}

func (b *bindingRule) normalize() { unsetIf(&b.WhenFull, wire.WhenFullRefuse) }

func (b *bindingRule) permit(token wire.Token) error {
	for _, pattern := range b.From {
		if !subject.Limit(token.Receive).Allows(pattern) {
			return fmt.Errorf("this token may not receive from %s", pattern)
		}
	}
	return maySend(token, b.Subject)
}

func (*bindingRule) needsUpgrade() bool { return true }

func (b *bindingRule) set(ctx context.Context, c *client.Client) error {
	_, err := c.SetBinding(ctx, b.Subject, b.BindingSpec)
	return err
}

type scheduleRule struct{ wire.Schedule }

func listSchedules(ctx context.Context, c *client.Client) (rules []rule, err error) {
	schedules, err := readSchedules(ctx, c, everyPage())
	for _, schedule := range schedules {
		rules = append(rules, &scheduleRule{schedule})
	}
	return rules, err
}

func scheduledFields(d *wire.Draft) fields {
	return append(draftFields(d),
		field{"if_waiting", &d.IfWaiting, oneOf(&d.IfWaiting, ifWaitingChoices)},
		field{"hops", &d.Hops, inRange(new(&d.Hops), 0, wire.MaxHops)})
}

func (s *scheduleRule) fields() fields {
	return fields{
		{"name", &s.Name, func() error { return subject.Check(s.Name) }},
		{"cron", &s.Cron, nil},
		{"every", &s.Every, inRange(new(&s.Every), wire.Duration(wire.MinEvery), wire.MaxDuration)},
		{"timezone", &s.Timezone, nil},
		{"message", scheduledFields(&s.Message), nil},
	}
}

func (s *scheduleRule) check() error {
	if _, err := timing.Parse(s.Cron, s.Timezone, time.Duration(s.Every)); err != nil {
		return err
	}
	if _, err := checkDraft(&s.Message); err != nil {
		return fmt.Errorf("message: %w", err)
	}
	const added = "scheduled-for"
	meta := map[string]string{added: wire.TimeOf(1).String()}
	maps.Copy(meta, s.Message.Meta)
	if len(meta) == len(s.Message.Meta) || checkMeta(meta) != nil {
		return fmt.Errorf("message: meta must leave room for %q, which each run sets", added)
	}
	return nil
}

func (s *scheduleRule) normalize() {
	unsetIf(&s.Timezone, "UTC")
	unsetIf(&s.Message.IfWaiting, wire.IfWaitingAdd)
}

func (s *scheduleRule) permit(token wire.Token) error { return maySend(token, s.Message.Subject) }
func (*scheduleRule) needsUpgrade() bool              { return true }

func (s *scheduleRule) set(ctx context.Context, c *client.Client) error {
	_, err := c.SetSchedule(ctx, s.Name, s.ScheduleSpec)
	return err
}

func unsetIf[Word ~string](word *Word, usual Word) {
	if *word == usual {
		*word = ""
	}
}

func maySend(token wire.Token, queue string) error {
	if !subject.Limit(token.Send).Allows(queue) {
		return fmt.Errorf("this token may not send to %s", queue)
	}
	return nil
}
