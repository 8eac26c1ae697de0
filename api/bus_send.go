package api

import (
	"net/http"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus"
)

var (
	sendBatchFields = fields{"messages!"}
	sendFields      = fields{"subject!", "payload!", "scope", "meta", "hops"}
)

// busCaller is the call's token, as the bus knows it.
func (c *call) busCaller() bus.Caller {
	return bus.Caller{Project: c.project, TokenID: c.token.ID, Name: c.token.Name, Receive: c.token.Receive, Broadcasts: c.token.Broadcasts}
}

// broadcasts reports whether a scope crosses projects.
func (c *call) broadcasts(scope string) (bool, error) {
	switch {
	case wire.Scope(scope) == wire.ScopeProject:
		return false, nil
	case wire.Scope(scope) != wire.ScopeAll:
		return false, invalid("scope is %.40q; it must be all or project", scope)
	case !c.token.Broadcasts:
		return false, problem(wire.CodeForbidden, "this token has broadcasts off, so it may not use scope all; leave out scope")
	default:
		return true, nil
	}
}

// singleSend reads a message whose body is the payload.
func (c *call) singleSend() bus.Message {
	m := bus.Message{Subject: c.sendTo(c.param(0)), Broadcast: c.token.Broadcasts, Hops: c.hops(), Meta: c.meta(), Payload: c.payload(wire.MaxPayloadBytes)}
	if c.has("scope") {
		var err error
		m.Broadcast, err = c.broadcasts(c.text("scope", ""))
		c.fail(err)
	}
	return m
}

// spend returns the fault in the call's input, or else charges it to its token's
// rate limit.
func (c *call) spend(messages int) error {
	if c.err != nil {
		return c.err
	}
	return c.token.Spend(messages)
}

func (a *API) send(c *call) error {
	m := c.singleSend()
	if err := c.spend(1); err != nil {
		return err
	}
	receivers := a.bus.Send(c.ctx, c.project, []bus.Message{m})
	return c.answer(http.StatusAccepted, newBuffer().raw(`{"receivers":`).number(int64(receivers[0])).raw("}"))
}

func (a *API) sendBatch(c *call) error {
	messages := make([]bus.Message, 0, c.likelyMessages())
	c.envelope(sendBatchFields, func(r *reader, _ string) {
		r.list(wire.MaxBatch, func() { messages = append(messages, r.busMessage()) })
	})
	if len(messages) == 0 {
		c.fail(invalid("messages is empty; send at least one"))
	}
	if err := c.spend(len(messages)); err != nil {
		return err
	}
	answer := newBuffer().raw(`{"receivers":[`)
	for i, receivers := range a.bus.Send(c.ctx, c.project, messages) {
		answer.comma(i).number(int64(receivers))
	}
	return c.answer(http.StatusAccepted, answer.raw("]}"))
}

func (r *reader) busMessage() bus.Message {
	m := bus.Message{Broadcast: r.token.Broadcasts}
	r.object(sendFields, func(field string) { r.busField(&m, field) })
	return m
}

func (r *reader) busField(m *bus.Message, field string) {
	switch field {
	case "subject":
		m.Subject = r.sendTo()
	case "payload":
		m.Payload = r.payload()
	case "scope":
		var err error
		m.Broadcast, err = r.broadcasts(string(r.unquoted()))
		r.place(err)
	case "meta":
		m.Meta = r.meta()
	case "hops":
		m.Hops = r.hops()
	}
}
