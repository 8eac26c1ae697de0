package api

import (
	"net/http"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue/state"
)

func (a *API) history(c *call) error {
	return c.answerEvents(a.queue.History(c.ctx, c.caller(), c.param(0)))
}

func (a *API) feed(c *call) error {
	query := state.FeedQuery{
		Pattern: c.text("pattern", ">"), After: c.text("after", ""), Since: c.time("since"), Max: c.limit(wire.DefaultPageSize),
	}
	if query.After != "" && c.has("since") {
		c.fail(invalid("after and since both say where to start; send one"))
	}
	wait := c.wait()
	if c.err != nil {
		return c.err
	}
	return c.answerEvents(a.queue.Feed(c.ctx, c.caller(), query, wait))
}

func (c *call) answerEvents(events state.Events, err error) error {
	if err != nil {
		return err
	}
	shown := wire.Events{Next: events.Next, Gap: events.Gap}
	for _, e := range events.Events {
		shown.Events = append(shown.Events, wire.Event{Type: e.Type, At: c.shownTime(e.At), Subject: e.Subject, IDs: e.IDs, By: e.By, Reason: e.Reason})
	}
	return c.answerWith(http.StatusOK, shown)
}
