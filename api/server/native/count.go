package native

import (
	"net/http"

	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue"
	"github.com/busq/busq/queue/state"
)

// Count serves GET /v1/queues/{subject}/count.
func Count(c *rest.Call) error {
	query := state.CountQuery{
		Subject: c.Param(0),
		States:  stateOption(c),
		Entity:  entityOption(c),
		Since:   c.Time("since"),
		Until:   c.Time("until"),
		Filter:  filterOptions(c),
		After:   c.Text("after", ""),
	}
	if c.Err != nil {
		return c.Err
	}
	tally, err := c.Queue.CountChosen(c.Ctx, queue.CountQuery{Caller: c.Caller(), CountQuery: query})
	if err != nil {
		return err
	}
	return c.AnswerJSON(http.StatusOK, wire.Count{
		Ready:   tally.Ready,
		Locked:  tally.Locked,
		Delayed: tally.Delayed,
		Dead:    tally.Dead,
		AsOf:    tally.AsOf,
		Next:    rest.NextPage(tally.Next),
	})
}

// CountDeadReasons serves GET /v1/dead-reasons.
func CountDeadReasons(c *rest.Call) error {
	query := queue.ReasonsQuery{
		Caller: c.Caller(), Pattern: c.Text("pattern", ">"), Filter: filterOptions(c), After: c.Text("after", ""),
	}
	if c.Err != nil {
		return c.Err
	}
	part, err := c.Queue.DeadReasons(c.Ctx, query)
	if err != nil {
		return err
	}
	shown := wire.DeadReasons{AsOf: part.AsOf, Next: rest.NextPage(part.Next)}
	for _, row := range part.Reasons {
		shown.Reasons = append(shown.Reasons, wire.DeadReason{
			Subject:        row.Subject,
			Reason:         row.Reason,
			Count:          row.Count,
			Expired:        row.Expired,
			OldestID:       row.OldestID,
			OldestPushedAt: c.ShownTime(row.OldestPushedAt),
		})
	}
	return c.AnswerJSON(http.StatusOK, shown)
}

// filterOptions reads the options reason and as_of.
func filterOptions(c *rest.Call) state.Filter {
	return state.Filter{Reason: reasonOption(c), AsOf: asOfOption(c)}
}

// reasonOption reads the option reason. An empty one chooses the dead messages that have none.
func reasonOption(c *rest.Call) *string {
	if !c.Has("reason") {
		return nil
	}
	return new(c.Text("reason", ""))
}

// asOfOption reads the option as_of. An empty one is refused, so that a script's unset variable cannot lift the guard.
func asOfOption(c *rest.Call) string {
	asOf := c.Text("as_of", "")
	if asOf == "" && c.Has("as_of") {
		c.Fail(problem.Invalid("as_of is empty; give a count's as_of, or leave it out"))
	}
	return asOf
}
