package api

import (
	"net/http"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/queue/state"
)

var redriveFields = fields{"ids!"}

func (a *API) listQueues(c *call) error {
	pattern, after, limit := c.text("pattern", ">"), c.text("after", ""), c.limit(wire.DefaultPageSize)
	if after != "" && subject.Check(after) != nil {
		c.fail(invalid("after is %.40q, which is no queue's subject; send the last answer's next", after))
	}
	if c.err != nil {
		return c.err
	}
	listing, err := a.queue.List(c.ctx, c.caller(), pattern, after, limit)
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
	}))
	return c.answerWith(http.StatusOK, shown)
}

func (c *call) shownQueue(summary state.Summary) wire.Queue {
	return wire.Queue{Subject: summary.Subject, Counts: wire.Counts(summary.Counts), OldestReadyAt: c.shownTime(summary.OldestReadyAt)}
}

// nextPage is a page's next, which is null on the last.
func nextPage(after string) *string {
	if after == "" {
		return nil
	}
	return &after
}

func (a *API) peek(c *call) error {
	name, states, limit := c.param(0), c.states(), c.limit(wire.DefaultPageSize)
	if c.err != nil {
		return c.err
	}
	page, err := a.queue.Peek(c.ctx, c.caller(), name, states, c.text("after", ""), limit)
	if err != nil {
		return err
	}
	answer := c.newBuffer().raw(`{"messages":`).messages(page.Messages, true).raw(`,"next":`)
	if page.Next == "" {
		return c.answer(http.StatusOK, answer.raw("null}"))
	}
	return c.answer(http.StatusOK, answer.word(page.Next).raw("}"))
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

func (a *API) deleteMessage(c *call) error {
	name, force := c.param(0), c.flag("force", false)
	if c.err != nil {
		return c.err
	}
	if err := a.queue.Remove(c.ctx, c.caller(), name, c.param(1), force); err != nil {
		return err
	}
	return c.noContent()
}

func (a *API) purge(c *call) error {
	name, states := c.param(0), c.states()
	if !c.has("state") {
		c.fail(invalid("a purge needs the option state: ready, locked, delayed, dead or all"))
	}
	if c.err != nil {
		return c.err
	}
	deleted, err := a.queue.Purge(c.ctx, c.caller(), name, states)
	if err != nil {
		return err
	}
	return c.answerWith(http.StatusOK, wire.Purged{Deleted: deleted})
}

func (a *API) redrive(c *call) error {
	name, expired := c.param(0), c.flag("expired", false)
	var ids []string
	if body := string(trimSpace(c.body)); body != "" && body != "{}" {
		c.envelope(redriveFields, func(r *reader, _ string) { ids = r.texts(wire.MaxBatch) })
		if len(ids) == 0 {
			c.fail(invalid("ids is empty; name at least one, or send no body to redrive all the dead"))
		}
	}
	if c.err != nil {
		return c.err
	}
	redriven, err := a.queue.RedriveDead(c.ctx, c.caller(), state.Redrive{Subject: name, IDs: ids, Expired: expired})
	if err != nil {
		return err
	}
	return c.answerWith(http.StatusOK, wire.Redriven{Redriven: redriven.Count, Expired: redriven.Expired})
}
