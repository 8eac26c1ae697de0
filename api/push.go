package api

import (
	"net/http"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue"
	"github.com/busq/busq/queue/state"
)

var batchFields = fields{"messages!", "delete"}

func (a *API) push(c *call) error {
	push := c.singlePush()
	pushed, err := c.push(push)
	if err != nil {
		return err
	}
	status, answer := http.StatusCreated, c.newBuffer().raw(`{"id":`).word(pushed.IDs[0]).raw(`,"expires_at":`).time(pushed.ExpiresAt)
	if len(pushed.Kept) > 0 {
		status = http.StatusOK
		answer.raw(`,"kept":true`)
	}
	if len(pushed.Copies) > 0 {
		answer.raw(`,"copies":{`)
		for i, stored := range pushed.Copies {
			answer.comma(i).word(stored.Subject).raw(":").word(stored.ID)
		}
		answer.raw("}")
	}
	return c.answer(status, answer.replaced(push.Messages, pushed.Replaced).raw("}"))
}

// singlePush reads a push whose body is the payload.
func (c *call) singlePush() queue.PushCall {
	return queue.PushCall{Caller: c.caller(), Messages: []state.Draft{c.draft()}, Key: c.idempotencyKey()}
}

// push stores messages, unless the call's input has a fault.
func (c *call) push(push queue.PushCall) (pushed queue.Pushed, err error) {
	if c.err != nil {
		return pushed, c.err
	}
	pushed, err = c.api.queue.Push(c.ctx, push)
	c.markReplayed(pushed.Replayed)
	return pushed, err
}

func (c *call) markReplayed(replayed bool) {
	if replayed {
		c.header().Set(wire.HeaderReplayed, "true")
	}
}

// replaced appends a count that is not zero, or that was asked for.
func (b *buffer) replaced(drafts []state.Draft, count int64) *buffer {
	for i := range drafts {
		if count > 0 || drafts[i].IfWaiting == state.Replace {
			return b.raw(`,"replaced":`).number(count)
		}
	}
	return b
}

func (a *API) pushBatch(c *call) error {
	push := c.batchPush()
	pushed, err := c.push(push)
	if err != nil {
		return err
	}
	answer := newBuffer().raw(`{"ids":`).words(pushed.IDs)
	if len(pushed.Kept) > 0 {
		answer.raw(`,"kept":[`)
		for i, position := range pushed.Kept {
			answer.comma(i).number(int64(position))
		}
		answer.raw("]")
	}
	return c.answer(http.StatusCreated, answer.replaced(push.Messages, pushed.Replaced).raw("}"))
}

func (c *call) batchPush() queue.PushCall {
	push, allowed := queue.PushCall{Caller: c.caller(), Route: queue.PushBatch, Key: c.idempotencyKey()}, draftFields
	if c.flag("import", false) {
		push.Route, allowed = queue.PushImport, importFields
	}
	c.envelope(batchFields, func(r *reader, field string) {
		if field == "delete" {
			push.Delete = r.texts(wire.MaxBatch)
			return
		}
		push.Messages = make([]state.Draft, 0, c.likelyMessages())
		r.list(wire.MaxBatch, func() { push.Messages = append(push.Messages, r.draft(allowed)) })
	})
	if len(push.Messages) == 0 {
		c.fail(invalid("messages is empty; send at least one"))
	}
	return push
}

// storedExpiry and shownExpiry convert between the two ways to write never.
func storedExpiry(expiry time.Duration) time.Duration {
	if expiry == never {
		return queue.Never
	}
	return expiry
}

func shownExpiry(expiry time.Duration) time.Duration {
	if expiry == queue.Never {
		return never
	}
	return expiry
}

func (a *API) queueRequest(c *call) error {
	push, wait := c.singlePush(), c.wait()
	if c.err != nil {
		return c.err
	}
	return c.answerRequest(a.queue.Request(c.ctx, push, wait))
}

func (a *API) collectAnswer(c *call) error {
	wait := c.wait()
	if c.err != nil {
		return c.err
	}
	return c.answerRequest(a.queue.Answer(c.ctx, c.caller(), c.param(0), wait))
}

// answerRequest says how a queued request stands. An error that ends the request
// names it, since a caller who waited has not been told its id.
func (c *call) answerRequest(answer queue.Answer, err error) error {
	c.markReplayed(answer.Replayed)
	if err != nil {
		if p := *problemOf(err); p.Status == http.StatusFailedDependency {
			p.ID = answer.ID
			return &p
		}
		return err
	}
	status := http.StatusOK
	if len(answer.Payload) == 0 {
		status = http.StatusAccepted
	}
	return c.answer(status, newBuffer().raw(`{"id":`).text(answer.ID).optionalJSON(`,"payload":`, answer.Payload).optionalNumber(`,"replaced":`, answer.Replaced).raw("}"))
}
