package api

import (
	"cmp"
	"net/http"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus"
	"github.com/busq/busq/queue"
	"github.com/busq/busq/queue/state"
)

// maxReplyMessageBytes bounds the message of an error reply.
const maxReplyMessageBytes = 64 << 10

var (
	sendBatchFields  = fields{"messages!"}
	sendFields       = fields{"subject!", "payload!", "scope", "meta", "hops"}
	replyFields      = fields{"payload", "error"}
	replyErrorFields = fields{"code", "message", "details"}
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
	m := bus.Message{Subject: c.sendTo(c.param(0)), Broadcast: c.token.Broadcasts, Hops: c.hops(), Meta: c.meta(), Payload: c.payload()}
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
	var messages []bus.Message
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
	r.object(sendFields, func(field string) {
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
	})
	return m
}

func (a *API) request(c *call) error {
	m := c.singleSend()
	timeout := c.duration("timeout", wire.DefaultRequestTimeout, span{wire.MinRequestTimeout, wire.MaxRequestTimeout})
	if err := c.spend(1); err != nil {
		return err
	}
	response, err := a.bus.Request(c.ctx, c.busCaller(), m, timeout)
	if err != nil {
		return err
	}
	return c.answer(http.StatusOK, newBuffer().raw(`{"payload":`).json(response.Payload).raw(`,"project":`).word(response.Project).raw("}"))
}

// reply answers a request on the bus or a queued one; the reply_to says which.
func (a *API) reply(c *call) error {
	replyTo, reply := c.param(0), c.replyBody()
	switch {
	case c.err != nil:
	case !queue.IsReplyTo(replyTo):
		c.fail(a.bus.Reply(c.ctx, c.busCaller(), replyTo, reply))
	case reply.Code == "":
		c.fail(a.queue.Reply(c.ctx, c.caller(), replyTo, state.Outcome{Verdict: state.Answered, Payload: reply.Payload}))
	default:
		c.fail(a.queue.Reply(c.ctx, c.caller(), replyTo, state.Outcome{Verdict: state.Rejected, Payload: reply.Details, Message: reply.Message}))
	}
	if c.err != nil {
		return c.err
	}
	return c.noContent()
}

func (c *call) replyBody() (reply bus.Reply) {
	c.envelope(replyFields, func(r *reader, field string) {
		if field == "payload" {
			reply.Payload = r.payload()
		} else {
			r.replyError(&reply)
		}
	})
	if (reply.Payload == nil) == (reply.Code == "") {
		c.fail(invalid("a reply has either payload or error; send exactly one"))
	}
	return reply
}

func (r *reader) replyError(reply *bus.Reply) {
	r.object(replyErrorFields, func(field string) {
		switch field {
		case "code":
			reply.Code = r.text()
			if code := wire.Code(reply.Code); code != wire.CodeRejected && code != wire.CodeNoReply && code != wire.CodeReceiverBusy {
				r.reject("must be rejected, no_reply or receiver_busy; put a code of your own in details")
			}
		case "message":
			if reply.Message = r.text(); len(reply.Message) > maxReplyMessageBytes {
				r.place(problem(wire.CodeTooLarge, "it is at most %d bytes; put the rest in details", maxReplyMessageBytes))
			}
		case "details":
			reply.Details = r.payload()
		}
	})
	reply.Code = cmp.Or(reply.Code, string(wire.CodeRejected))
}
