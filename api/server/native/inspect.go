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

// ListQueues serves GET /v1/queues.
func ListQueues(c *rest.Call) error {
	pattern := c.Text("pattern", ">")
	states := stateOption(c)
	after := c.AfterName()
	limit := c.Max(wire.DefaultPageSize)
	if c.Err != nil {
		return c.Err
	}
	listing, err := c.Queue.List(c.Ctx, queue.ListQuery{
		Caller: c.Caller(), Pattern: pattern, Holding: states, After: after, Max: limit,
	})
	if err != nil {
		return err
	}
	page := wire.QueuePage{Totals: wire.Totals{Counts: wire.Counts(listing.Totals)}, Next: rest.NextPage(listing.Next)}
	for _, summary := range listing.Queues {
		page.Queues = append(page.Queues, shownQueue(c, summary))
	}
	return c.AnswerJSON(http.StatusOK, page)
}

// ShowQueue serves GET /v1/queues/{subject}.
func ShowQueue(c *rest.Call) error {
	summary, err := c.Queue.Summary(c.Ctx, c.Caller(), c.Param(0))
	if err != nil {
		return err
	}
	shown := shownQueue(c, summary)
	rules := summary.Rules
	shown.Policy = new(shownPolicy(state.Policy{
		DefaultExpiry: &rules.DefaultExpiry, MaxAttempts: &rules.MaxAttempts, RetryDelay: &rules.RetryDelay,
		MaxRetryDelay: &rules.MaxRetryDelay, MaxMessages: &rules.MaxMessages, Ordered: &rules.Ordered,
		MaxLocked: &rules.MaxLocked, Rate: &rules.Rate, Paused: &rules.Paused,
		MaxPayload: new(cmp.Or(rules.MaxPayload, state.DefaultMaxPayload)),
		CopyOnly:   &rules.CopyOnly, Retain: &rules.Retain,
	}))
	if rules.MaxRun > 0 {
		shown.Policy.MaxRun = shownDuration(&rules.MaxRun)
	}
	shown.SQS, err = c.SQS.Describe(c.Ctx, c.Caller(), summary.Subject)
	if err != nil {
		return err
	}
	return c.AnswerJSON(http.StatusOK, shown)
}

func shownQueue(c *rest.Call, summary state.Summary) wire.Queue {
	shown := wire.Queue{
		Subject: summary.Subject, Counts: wire.Counts(summary.Counts), OldestReadyAt: c.ShownTime(summary.OldestReadyAt),
		Paused: summary.Rules.Paused, Retain: summary.Rules.Retain,
	}
	if availability := summary.Availability; availability != nil {
		shown.Available = &availability.Count
		if len(availability.HeldBy) > 0 {
			shown.HeldBy = &availability.HeldBy
		}
	}
	return shown
}

// Peek serves GET /v1/queues/{subject}/messages.
func Peek(c *rest.Call) error {
	name := c.Param(0)
	entity := entityOption(c)
	states := stateOption(c)
	limit := c.Max(wire.DefaultPageSize)
	if c.Err != nil {
		return c.Err
	}
	page, err := c.Queue.Peek(c.Ctx, queue.PeekQuery{
		Caller: c.Caller(), Subject: name, States: states, Entity: entity, Filter: state.Filter{Reason: reasonOption(c)},
		After: c.Text("after", ""), Max: limit,
	})
	if err != nil {
		return err
	}
	return answerPage(c, page)
}

// ListChildren serves GET /v1/messages/{id}/children.
func ListChildren(c *rest.Call) error {
	limit := c.Max(wire.DefaultPageSize)
	if c.Err != nil {
		return c.Err
	}
	page, err := c.Queue.Children(c.Ctx, queue.ChildrenQuery{
		Caller: c.Caller(), ID: c.Param(0), After: c.Text("after", ""), Max: limit,
	})
	if err != nil {
		return err
	}
	return answerPage(c, page)
}

func answerPage(c *rest.Call, page state.Page) error {
	answer := c.NewBuffer().Raw(`{"messages":`).Messages(page.Messages, true)
	if len(page.Blocked) > 0 {
		answer.Raw(`,"blocked":`).Words(page.Blocked)
	}
	return c.Answer(http.StatusOK, answer.Next(page.Next).Raw("}"))
}

// stateOption reads the option state, which is all by default.
func stateOption(c *rest.Call) state.State {
	name := c.Text("state", string(wire.StateAll))
	states, known := state.ParseState(name)
	if !known {
		c.Fail(problem.Invalid("state is %.40q; it must be ready, locked, delayed, dead or all", name))
	}
	return states
}

// ShowMessage serves GET /v1/queues/{subject}/messages/{id}.
func ShowMessage(c *rest.Call) error {
	message, err := c.Queue.Message(c.Ctx, c.Caller(), c.Param(0), c.Param(1))
	if err != nil {
		return err
	}
	return c.Answer(http.StatusOK, c.NewBuffer().Message(&message, true))
}

// FindMessage serves GET /v1/messages/{id}.
func FindMessage(c *rest.Call) error {
	message, err := c.Queue.Find(c.Ctx, c.Caller(), c.Param(0))
	if err != nil {
		return err
	}
	return c.Answer(http.StatusOK, c.NewBuffer().Message(&message, true))
}

// FindCopies serves GET /v1/messages/{id}/copies.
func FindCopies(c *rest.Call) error {
	copies, err := c.Queue.Copies(c.Ctx, c.Caller(), c.Param(0))
	if err != nil {
		return err
	}
	shown := wire.StoredCopies{Copies: wire.Copies{}}
	for _, found := range copies {
		shown.Copies[found.Subject] = found.ID
	}
	return c.AnswerJSON(http.StatusOK, shown)
}

// ListConsumers serves GET /v1/consumers.
func ListConsumers(c *rest.Call) error {
	pattern := c.Text("pattern", ">")
	limit := c.Max(wire.DefaultPageSize)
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
			LockedUntil: c.ShownTime(consumer.LockedUntil), Name: consumer.Name,
		})
	}
	return c.AnswerJSON(http.StatusOK, shown)
}

// entityOption reads the option entity. It refuses an empty one, which would make a purge of one entity delete
// every message.
func entityOption(c *rest.Call) string {
	entity := c.Text("entity", "")
	if entity == "" && c.Has("entity") {
		c.Fail(problem.Invalid("entity is empty; give 1 to %d bytes of text, or leave it out", wire.MaxEntityBytes))
	}
	return entity
}
