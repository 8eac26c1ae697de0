package api

import (
	"cmp"
	"net/http"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/queue/state"
)

func (a *API) listQueues(c *call) error {
	pattern, states, after, limit := c.text("pattern", ">"), c.states(), c.afterName(), c.limit(wire.DefaultPageSize)
	if c.err != nil {
		return c.err
	}
	listing, err := a.queue.ListHolding(c.ctx, c.caller(), pattern, states, after, limit)
	if err != nil {
		return err
	}
	page := wire.QueuePage{Totals: wire.Totals{Counts: wire.Counts(listing.Totals)}, Next: nextPage(listing.Next)}
	for _, summary := range listing.Queues {
		page.Queues = append(page.Queues, c.shownQueue(summary))
	}
	return c.answerWith(http.StatusOK, page)
}

func (a *API) showQueue(c *call) error {
	summary, err := a.queue.Summary(c.ctx, c.caller(), c.param(0))
	if err != nil {
		return err
	}
	shown, rules := c.shownQueue(summary), summary.Rules
	shown.Policy = new(shownPolicy(state.Policy{
		DefaultExpiry: &rules.DefaultExpiry, MaxAttempts: &rules.MaxAttempts, RetryDelay: &rules.RetryDelay,
		MaxRetryDelay: &rules.MaxRetryDelay, MaxMessages: &rules.MaxMessages, Ordered: &rules.Ordered,
		MaxLocked: &rules.MaxLocked, Rate: &rules.Rate, Paused: &rules.Paused, MaxPayload: new(cmp.Or(rules.MaxPayload, state.DefaultMaxPayload)),
		CopyOnly: &rules.CopyOnly, Retain: &rules.Retain,
	}))
	if shown.SQS, err = a.sqs.Describe(c.ctx, c.caller(), summary.Subject); err != nil {
		return err
	}
	return c.answerWith(http.StatusOK, shown)
}

func (c *call) shownQueue(summary state.Summary) wire.Queue {
	return wire.Queue{Subject: summary.Subject, Counts: wire.Counts(summary.Counts), OldestReadyAt: c.shownTime(summary.OldestReadyAt)}
}

// afterName is the option after, in a list of things that are named like subjects.
func (c *call) afterName() string {
	after := c.text("after", "")
	if after != "" && subject.Check(after) != nil {
		c.fail(invalid("after is %.40q, which is no name in this list; send the last answer's next", after))
	}
	return after
}

// nextPage is a page's next, which is null on the last.
func nextPage(after string) *string {
	if after == "" {
		return nil
	}
	return &after
}

func (a *API) peek(c *call) error {
	name, entity, states, limit := c.param(0), c.entity(), c.states(), c.limit(wire.DefaultPageSize)
	if c.err != nil {
		return c.err
	}
	page, err := a.queue.PeekEntity(c.ctx, c.caller(), name, entity, states, c.text("after", ""), limit)
	if err != nil {
		return err
	}
	return c.answer(http.StatusOK, c.newBuffer().raw(`{"messages":`).messages(page.Messages, true).next(page.Next).raw("}"))
}

// states is the option state.
func (c *call) states() state.State {
	name := c.text("state", string(wire.StateAll))
	states, known := state.ParseState(name)
	if !known {
		c.fail(invalid("state is %.40q; it must be ready, locked, delayed, dead or all", name))
	}
	return states
}

func (a *API) showMessage(c *call) error {
	message, err := a.queue.Message(c.ctx, c.caller(), c.param(0), c.param(1))
	if err != nil {
		return err
	}
	return c.answer(http.StatusOK, c.newBuffer().message(&message, true))
}

func (a *API) findMessage(c *call) error {
	message, err := a.queue.Find(c.ctx, c.caller(), c.param(0))
	if err != nil {
		return err
	}
	return c.answer(http.StatusOK, c.newBuffer().message(&message, true))
}

func (a *API) listConsumers(c *call) error {
	pattern, limit := c.text("pattern", ">"), c.limit(wire.DefaultPageSize)
	if c.err != nil {
		return c.err
	}
	page, err := a.queue.Consumers(c.ctx, c.caller(), pattern, c.text("after", ""), limit)
	if err != nil {
		return err
	}
	shown := wire.ConsumerPage{Next: nextPage(page.Next)}
	for _, consumer := range page.Consumers {
		shown.Consumers = append(shown.Consumers, wire.Consumer{
			By: consumer.By, Pattern: consumer.Pattern, Waiting: consumer.Waiting, LastSeen: c.shownTime(consumer.LastSeen),
		})
	}
	return c.answerWith(http.StatusOK, shown)
}
