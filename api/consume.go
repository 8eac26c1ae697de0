package api

import (
	"net/http"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue"
	"github.com/busq/busq/queue/state"
)

var (
	receiptFields = fields{"receipts!"}
	releaseFields = fields{"receipts!", "reason", "dead"}
)

func (a *API) take(c *call) error {
	if c.request.Header[wire.HeaderIdempotencyKey] != nil {
		return invalid("take is at-most-once and cannot be repeated, so it takes no Idempotency-Key; use lock, then delete")
	}
	return a.handOut(c, 0)
}

func (a *API) lock(c *call) error {
	return a.handOut(c, c.lease())
}

func (c *call) lease() time.Duration { return c.duration("lease", wire.DefaultLease, anyLease) }

func (a *API) handOut(c *call, lease time.Duration) error {
	handOut := queue.HandOutCall{Caller: c.caller(), Pattern: c.param(0), Max: c.limit(1), Lease: lease, Key: c.idempotencyKey()}
	wait := c.wait()
	var receipts []string
	if lease > 0 && c.hasFields() {
		c.envelope(fields{"delete"}, func(r *reader, _ string) { receipts = r.texts(wire.MaxBatch) })
	}
	if c.err != nil {
		return c.err
	}
	locked, err := a.queue.LockNext(c.ctx, handOut, receipts, wait)
	if err != nil {
		return err
	}
	answer := c.newBuffer().raw(`{"messages":`).messages(locked.Messages, false)
	if receipts != nil {
		answer.raw(`,"failed":`).texts(locked.Failed)
	}
	return c.answer(http.StatusOK, answer.raw("}"))
}

func (a *API) deleteLocked(c *call) error {
	return a.settle(c, queue.SettleCall{Verb: state.Delete}, receiptFields)
}

func (a *API) extend(c *call) error {
	return a.settle(c, queue.SettleCall{Verb: state.Extend, Lease: c.lease()}, receiptFields)
}

func (a *API) release(c *call) error {
	settle := queue.SettleCall{Verb: state.Release, Uncounted: !c.flag("count", true)}
	if c.has("delay") {
		settle.Delay = new(c.duration("delay", 0, anyDelay))
	}
	return a.settle(c, settle, releaseFields)
}

func (a *API) settle(c *call, settle queue.SettleCall, allowed fields) error {
	settle.Caller = c.caller()
	c.envelope(allowed, func(r *reader, field string) {
		switch field {
		case "receipts":
			settle.Receipts = r.texts(wire.MaxBatch)
		case "reason":
			settle.Reason = r.text()
		case "dead":
			settle.Dead = r.flag()
		}
	})
	if len(settle.Receipts) == 0 {
		c.fail(invalid("receipts is empty; send at least one"))
	}
	if c.err != nil {
		return c.err
	}
	settled, err := a.queue.Settle(c.ctx, settle)
	if err != nil {
		return err
	}
	return c.answer(http.StatusOK, c.newBuffer().raw(`{"failed":`).texts(settled.Failed).optionalTime(`,"locked_until":`, settled.LockedUntil).raw("}"))
}
