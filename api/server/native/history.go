package native

import (
	"net/http"

	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue/state"
)

// History serves GET /v1/messages/{id}/history.
func History(c *rest.Call) error {
	events, err := c.Queue.History(c.Ctx, c.Caller(), c.Param(0))
	return answerEvents(c, events, err)
}

// Feed serves GET /v1/events.
func Feed(c *rest.Call) error {
	query := state.FeedQuery{
		Pattern: c.Text("pattern", ">"), After: c.Text("after", ""), Since: c.Time("since"), Max: c.Max(wire.DefaultPageSize),
	}
	if query.After != "" && c.Has("since") {
		c.Fail(problem.Invalid("after and since both say where to start; send one"))
	}
	wait := c.Wait()
	if c.Err != nil {
		return c.Err
	}
	events, err := c.Queue.Feed(c.Ctx, c.Caller(), query, wait)
	return answerEvents(c, events, err)
}

func answerEvents(c *rest.Call, events state.Events, err error) error {
	if err != nil {
		return err
	}
	shown := wire.Events{Next: events.Next, Gap: events.Gap}
	for _, e := range events.Events {
		shown.Events = append(shown.Events, wire.Event{
			Type: e.Type, At: c.ShownTime(e.At), Subject: e.Subject, IDs: e.IDs, By: e.By, Reason: e.Reason,
		})
	}
	return c.AnswerJSON(http.StatusOK, shown)
}
