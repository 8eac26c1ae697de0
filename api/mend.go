package api

import (
	"net/http"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue/state"
)

var redriveFields = fields{"ids!"}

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
	name, entity, states := c.param(0), c.entity(), c.states()
	if !c.has("state") {
		c.fail(invalid("a purge needs the option state: ready, locked, delayed, dead or all"))
	}
	if c.err != nil {
		return c.err
	}
	deleted, err := a.queue.PurgeEntity(c.ctx, c.caller(), name, entity, states)
	if err != nil {
		return err
	}
	return c.answerWith(http.StatusOK, wire.Purged{Deleted: deleted})
}

func (a *API) redrive(c *call) error {
	name, entity, expired := c.param(0), c.entity(), c.flag("expired", false)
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
	redriven, err := a.queue.RedriveDead(c.ctx, c.caller(), state.Redrive{Subject: name, IDs: ids, Expired: expired, Entity: entity})
	if err != nil {
		return err
	}
	return c.answerWith(http.StatusOK, wire.Redriven{Redriven: redriven.Count, Expired: redriven.Expired})
}

func (a *API) move(c *call) error {
	move := state.Move{
		Subject: c.param(0), To: c.text("to", ""), States: c.states(), Entity: c.entity(),
		Since: c.time("since"), Until: c.time("until"), Keep: c.flag("keep", false),
	}
	key := c.idempotencyKey()
	if !c.has("to") || !c.has("state") {
		c.fail(invalid("a move needs the options to, a subject, and state: ready, delayed, dead or all"))
	}
	if c.err != nil {
		return c.err
	}
	moved, err := a.queue.Move(c.ctx, c.caller(), move, key)
	if err != nil {
		return err
	}
	return c.answerWith(http.StatusOK, wire.Moved{Moved: moved})
}
