package native

import (
	"net/http"

	"github.com/busq/busq/api/server/codec"
	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue/state"
)

// DeleteMessage serves DELETE /v1/queues/{subject}/messages/{id}.
func DeleteMessage(c *rest.Call) error {
	remove := state.Remove{Subject: c.Param(0), ID: c.Param(1), Force: c.Flag("force", false), AsOf: asOfOption(c)}
	if c.Err != nil {
		return c.Err
	}
	if err := c.Queue.Remove(c.Ctx, c.Caller(), remove); err != nil {
		return err
	}
	return c.NoContent()
}

// Purge serves DELETE /v1/queues/{subject}.
func Purge(c *rest.Call) error {
	purge := state.Purge{Subject: c.Param(0), Entity: entityOption(c), States: stateOption(c), Filter: filterOptions(c)}
	if !c.Has("state") {
		c.Fail(problem.Invalid("a purge needs the option state: ready, locked, delayed, dead or all"))
	}
	if c.Err != nil {
		return c.Err
	}
	deleted, err := c.Queue.Purge(c.Ctx, c.Caller(), purge)
	if err != nil {
		return err
	}
	return c.AnswerJSON(http.StatusOK, wire.Purged{Deleted: deleted})
}

// Redrive serves POST /v1/queues/{subject}/redrive.
func Redrive(c *rest.Call) error {
	name := c.Param(0)
	entity := entityOption(c)
	expired := c.Flag("expired", false)
	filter := filterOptions(c)
	var given wire.Redrive
	if body := string(codec.TrimSpace(c.Body)); body != "" && body != "{}" {
		c.Decode(&given)
		if len(given.IDs) == 0 {
			c.Fail(problem.Invalid("ids is empty; name at least one, or send no body to redrive all the dead"))
		}
	}
	if c.Err != nil {
		return c.Err
	}
	redriven, err := c.Queue.Redrive(c.Ctx, c.Caller(), state.Redrive{
		Subject: name, IDs: given.IDs, Expired: expired, Entity: entity, Filter: filter,
	})
	if err != nil {
		return err
	}
	return c.AnswerJSON(http.StatusOK, wire.Redriven{Redriven: redriven.Count, Expired: redriven.Expired})
}

// Move serves POST /v1/queues/{subject}/move.
func Move(c *rest.Call) error {
	move := state.Move{
		Subject: c.Param(0), To: c.Text("to", ""), States: stateOption(c), Entity: entityOption(c),
		Since: c.Time("since"), Until: c.Time("until"), Keep: c.Flag("keep", false), Filter: filterOptions(c),
	}
	key := c.IdempotencyKey()
	if !c.Has("to") || !c.Has("state") {
		c.Fail(problem.Invalid("a move needs the options to, a subject, and state: ready, delayed, dead or all"))
	}
	if c.Err != nil {
		return c.Err
	}
	moved, err := c.Queue.Move(c.Ctx, c.Caller(), move, key)
	if err != nil {
		return err
	}
	return c.AnswerJSON(http.StatusOK, wire.Moved{Moved: moved.Count, Left: moved.Left})
}
