package sqs

import (
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue"
	"github.com/busq/busq/queue/state"
)

// This file lets the native API read and write SQS queues, so that tools such as `busq apply` need not speak SQS.

// maxRulesPerPage bounds a page of ListRules, which reads each queue from the leader. A rule is at most about 72 KiB.
const maxRulesPerPage = 100

// Describe returns a queue's attributes and tags, or nil if it was not created through the SQS API.
func (h *Handler) Describe(ctx context.Context, caller queue.Caller, name string) (*wire.SQSQueue, error) {
	q, err := h.lookUp(ctx, &Call{Caller: caller}, name, fromLeader)
	if errors.Is(err, errNoQueue) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	stored, err := q.tags()
	return &wire.SQSQueue{Attributes: q.values, Tags: stored}, err
}

// ListRules returns a page of the SQS queues that the caller may send to or receive from. next is "" on the last page.
func (h *Handler) ListRules(
	ctx context.Context, caller queue.Caller, after string, limit int,
) (rules []wire.SQSQueueRule, next string, err error) {
	page, err := h.service.Declarations(ctx, caller, state.DeclarationQuery{After: after, Max: min(limit, maxRulesPerPage)})
	if err != nil {
		return nil, "", err
	}
	for _, name := range page.Subjects {
		described, err := h.Describe(ctx, caller, name)
		if err != nil {
			return nil, "", err
		}
		if described != nil { // The queue may have been deleted since it was listed.
			rules = append(rules, ruleOf(name, described.Attributes, described.Tags))
		}
	}
	return rules, page.Next, nil
}

// SetRule creates an SQS queue, or replaces all its attributes and tags. It returns the rule as ListRules would.
func (h *Handler) SetRule(ctx context.Context, caller queue.Caller, rule wire.SQSQueueRule) (wire.SQSQueueRule, error) {
	if !isQueueName(rule.Name) {
		return rule, errQueueName
	}
	fifo := strings.HasSuffix(rule.Name, fifoSuffix)
	values, err := defaultAttributes(fifo).with(rule.Attributes, fifo)
	if err != nil {
		return rule, err
	}
	if err := tags(rule.Tags).check(); err != nil {
		return rule, err
	}
	c := &Call{Caller: caller}
	return ruleOf(rule.Name, values, rule.Tags), retryWhileStale(func() error {
		declaration := state.Declaration{Subject: rule.Name, Runs: fifo, Tags: tags(rule.Tags).encode()}
		changes := maps.Clone(values)
		existing, err := h.lookUp(ctx, c, rule.Name, fromLeader)
		if err != nil && !errors.Is(err, errNoQueue) {
			return err
		}
		if existing != nil {
			declaration.Version = existing.Version
			maps.DeleteFunc(changes, func(name, value string) bool { return existing.values[name] == value })
		}
		return h.declare(ctx, c, declaration, values, changes)
	})
}

// ruleOf returns the shortest rule that gives a queue some attributes and tags.
func ruleOf(name string, values attributes, queueTags tags) wire.SQSQueueRule {
	rule := wire.SQSQueueRule{Name: name, Attributes: map[string]string{}, Tags: queueTags}
	for attribute, value := range values {
		if value != attributeRules[attribute].preset {
			rule.Attributes[attribute] = value
		}
	}
	// A policy that was stored without its count would be refused if it were set again.
	if redrive, reason := parseRedrivePolicy(values["RedrivePolicy"]); reason == "" && !redrive.hasCount {
		var fields map[string]any
		_ = json.Unmarshal([]byte(values["RedrivePolicy"]), &fields) // It has just been parsed.
		fields["maxReceiveCount"] = redrive.maxReceives
		rule.Attributes["RedrivePolicy"] = string(encodeStored(fields))
	}
	return rule
}
