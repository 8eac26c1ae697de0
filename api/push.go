package api

import (
	"net/http"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue"
	"github.com/busq/busq/queue/state"
)

var (
	batchFields = fields{"messages!", "delete"}
	draftFields = fields{"subject!", "payload!", "expiry", "delay", "meta", "hops"}
)

func (a *API) push(c *call) error {
	push := c.singlePush()
	if c.err != nil {
		return c.err
	}
	pushed, err := a.queue.Push(c.ctx, push)
	if err != nil {
		return err
	}
	return c.answer(http.StatusCreated, c.newBuffer().raw(`{"id":`).word(pushed.IDs[0]).raw(`,"expires_at":`).time(pushed.ExpiresAt).raw("}"))
}

// singlePush reads a push whose body is the payload.
func (c *call) singlePush() queue.PushCall {
	return queue.PushCall{Caller: c.caller(), Messages: []state.Draft{{
		Subject: c.param(0),
		Expiry:  storedExpiry(c.duration("expiry", 0, anyExpiry)),
		Delay:   c.duration("delay", 0, anyDelay),
		Content: state.Content{Hops: c.hops(), Meta: c.meta(), Payload: c.payload()},
	}}, Key: c.idempotencyKey()}
}

func (a *API) pushBatch(c *call) error {
	push := c.batchPush()
	if c.err != nil {
		return c.err
	}
	pushed, err := a.queue.Push(c.ctx, push)
	if err != nil {
		return err
	}
	return c.answer(http.StatusCreated, newBuffer().raw(`{"ids":`).words(pushed.IDs).raw("}"))
}

func (c *call) batchPush() queue.PushCall {
	push := queue.PushCall{Caller: c.caller(), Route: queue.PushBatch, Key: c.idempotencyKey()}
	c.envelope(batchFields, func(r *reader, field string) {
		if field == "delete" {
			push.Delete = r.texts(wire.MaxBatch)
			return
		}
		push.Messages = make([]state.Draft, 0, c.likelyMessages())
		r.list(wire.MaxBatch, func() { push.Messages = append(push.Messages, r.draft()) })
	})
	if len(push.Messages) == 0 {
		c.fail(invalid("messages is empty; send at least one"))
	}
	return push
}

func (r *reader) draft() (draft state.Draft) {
	r.object(draftFields, func(field string) {
		switch field {
		case "subject":
			draft.Subject = r.sendTo()
		case "payload":
			draft.Payload = r.payload()
		case "expiry":
			draft.Expiry = storedExpiry(r.duration(anyExpiry))
		case "delay":
			draft.Delay = r.duration(anyDelay)
		case "meta":
			draft.Meta = r.meta()
		case "hops":
			draft.Hops = r.hops()
		}
	})
	return draft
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
	return c.answer(status, newBuffer().raw(`{"id":`).text(answer.ID).optionalJSON(`,"payload":`, answer.Payload).raw("}"))
}
