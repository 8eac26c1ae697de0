package api

import (
	"cmp"
	"context"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus"
	"github.com/busq/busq/queue"
	"github.com/busq/busq/queue/state"
)

// maxReplyMessageBytes bounds the message of an error reply.
const maxReplyMessageBytes = 64 << 10

var (
	replyFields          = fields{"payload", "error"}
	replyBatchFields     = fields{"replies!"}
	addressedReplyFields = fields{"reply_to!", "payload", "error"}
	replyErrorFields     = fields{"code", "message", "details"}

	errReplyShape = invalid("a reply has either payload or error; send exactly one")
)

// A reply answers a request on the bus or a queued one; its address says which.
type reply bus.Answer

func (a *API) reply(c *call) error {
	only := reply{To: c.param(0)}
	c.envelope(replyFields, only.read)
	if c.fail(only.check()); c.err != nil {
		return c.err
	}
	if err := c.deliver(&only); err != nil {
		return err
	}
	return c.noContent()
}

func (*API) replyBatch(c *call) error {
	var replies []reply
	c.envelope(replyBatchFields, func(r *reader, _ string) {
		r.list(wire.MaxBatch, func() {
			var next reply
			r.object(addressedReplyFields, func(field string) { next.read(r, field) })
			r.place(next.check())
			replies = append(replies, next)
		})
	})
	if len(replies) == 0 {
		c.fail(invalid("replies is empty; send at least one"))
	}
	if c.err != nil {
		return c.err
	}
	return c.streamOutcomes(len(replies), func(end func(bus.Outcome)) { c.deliverAll(replies, end) })
}

// deliverAll begins replies, and does not wait.
func (c *call) deliverAll(replies []reply, end func(bus.Outcome)) {
	onBus, indexes := make([]bus.Answer, 0, len(replies)), make([]int, 0, len(replies))
	for i, r := range replies {
		if !queue.IsReplyTo(r.To) {
			onBus, indexes = append(onBus, bus.Answer(r)), append(indexes, i)
			continue
		}
		go func() {
			o := bus.Outcome{Index: i, Err: context.Canceled} // stands if the node ends this goroutine
			defer func() { end(o) }()
			o.Err = c.deliver(&replies[i])
		}()
	}
	c.api.bus.ReplyAll(c.ctx, c.busCaller(), onBus, func(o bus.Outcome) { end(bus.Outcome{Index: indexes[o.Index], Err: o.Err}) })
}

func (c *call) deliver(r *reply) error {
	switch {
	case !queue.IsReplyTo(r.To):
		return c.api.bus.Reply(c.ctx, c.busCaller(), r.To, r.Reply)
	case r.Code == "":
		return c.api.queue.Reply(c.ctx, c.caller(), r.To, state.Outcome{Verdict: state.Answered, Payload: r.Payload})
	default:
		return c.api.queue.Reply(c.ctx, c.caller(), r.To, state.Outcome{Verdict: state.Rejected, Payload: r.Details, Message: r.Message})
	}
}

func (r *reply) read(from *reader, field string) {
	switch field {
	case "reply_to":
		r.To = from.text()
	case "payload":
		r.Payload = from.payload()
	case "error":
		from.replyError(&r.Reply)
	}
}

func (r *reply) check() error {
	if (r.Payload == nil) == (r.Code == "") {
		return errReplyShape
	}
	return nil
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
