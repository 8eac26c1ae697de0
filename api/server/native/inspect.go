package native

import (
	"cmp"
	"net/http"

	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue"
	"github.com/busq/busq/queue/state"
)

func ListQueues(c *rest.Call) error {
	pattern, states, after, limit := c.Text("pattern", ">"), stateOption(c), c.AfterName(), c.Max(wire.DefaultPageSize)
	if c.Err != nil {
		return c.Err
	}
	listing, err := c.Queue.List(c.Ctx, queue.ListQuery{Caller: c.Caller(), Pattern: pattern, Holding: states, After: after, Max: limit})
	if err != nil {
		return err
	}
	page := wire.QueuePage{Totals: wire.Totals{Counts: wire.Counts(listing.Totals)}, Next: rest.NextPage(listing.Next)}
	for _, summary := range listing.Queues {
		page.Queues = append(page.Queues, shownQueue(c, summary))
	}
	return c.AnswerJSON(http.StatusOK, page)
}

func ShowQueue(c *rest.Call) error {
	summary, err := c.Queue.Summary(c.Ctx, c.Caller(), c.Param(0))
	if err != nil {
		return err
	}
	shown, rules := shownQueue(c, summary), summary.Rules
	shown.Policy = new(shownPolicy(state.Policy{
		DefaultExpiry: &rules.DefaultExpiry, MaxAttempts: &rules.MaxAttempts, RetryDelay: &rules.RetryDelay,
		MaxRetryDelay: &rules.MaxRetryDelay, MaxMessages: &rules.MaxMessages, Ordered: &rules.Ordered,
		MaxLocked: &rules.MaxLocked, Rate: &rules.Rate, Paused: &rules.Paused, MaxPayload: new(cmp.Or(rules.MaxPayload, state.DefaultMaxPayload)),
		CopyOnly: &rules.CopyOnly, Retain: &rules.Retain,
	}))
	if shown.SQS, err = c.SQS.Describe(c.Ctx, c.Caller(), summary.Subject); err != nil {
		return err
	}
	return c.AnswerJSON(http.StatusOK, shown)
}

func shownQueue(c *rest.Call, summary state.Summary) wire.Queue {
	return wire.Queue{Subject: summary.Subject, Counts: wire.Counts(summary.Counts), OldestReadyAt: c.ShownTime(summary.OldestReadyAt)}
}

func Peek(c *rest.Call) error {
	name, entity, states, limit := c.Param(0), entityOption(c), stateOption(c), c.Max(wire.DefaultPageSize)
	if c.Err != nil {
		return c.Err
	}
	page, err := c.Queue.Peek(c.Ctx, queue.PeekQuery{
		Caller: c.Caller(), Subject: name, States: states, Entity: entity, After: c.Text("after", ""), Max: limit,
	})
	if err != nil {
		return err
	}
	return c.Answer(http.StatusOK, c.NewBuffer().Raw(`{"messages":`).Messages(page.Messages, true).Next(page.Next).Raw("}"))
}

// stateOption is the option state.
func stateOption(c *rest.Call) state.State {
	name := c.Text("state", string(wire.StateAll))
	states, known := state.ParseState(name)
	if !known {
		c.Fail(problem.Invalid("state is %.40q; it must be ready, locked, delayed, dead or all", name))
	}
	return states
}

func ShowMessage(c *rest.Call) error {
	message, err := c.Queue.Message(c.Ctx, c.Caller(), c.Param(0), c.Param(1))
	if err != nil {
		return err
	}
	return c.Answer(http.StatusOK, c.NewBuffer().Message(&message, true))
}

func FindMessage(c *rest.Call) error {
	message, err := c.Queue.Find(c.Ctx, c.Caller(), c.Param(0))
	if err != nil {
		return err
	}
	return c.Answer(http.StatusOK, c.NewBuffer().Message(&message, true))
}

func ListConsumers(c *rest.Call) error {
	pattern, limit := c.Text("pattern", ">"), c.Max(wire.DefaultPageSize)
	if c.Err != nil {
		return c.Err
	}
	page, err := c.Queue.Consumers(c.Ctx, c.Caller(), pattern, c.Text("after", ""), limit)
	if err != nil {
		return err
	}
	shown := wire.ConsumerPage{Next: rest.NextPage(page.Next)}
	for _, consumer := range page.Consumers {
		shown.Consumers = append(shown.Consumers, wire.Consumer{
			By: consumer.By, Pattern: consumer.Pattern, Waiting: consumer.Waiting, LastSeen: c.ShownTime(consumer.LastSeen),
		})
	}
	return c.AnswerJSON(http.StatusOK, shown)
}

// entityOption is that option. An empty one is refused, lest a purge meant for one entity take them all.
func entityOption(c *rest.Call) string {
	entity := c.Text("entity", "")
	if entity == "" && c.Has("entity") {
		c.Fail(problem.Invalid("entity is empty; give 1 to %d bytes of text, or leave it out", wire.MaxEntityBytes))
	}
	return entity
}
