package api

import (
	"net/http"
	"sync/atomic"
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
	return a.handOut(c, 0, &a.metrics.counts.taken)
}

func (a *API) lock(c *call) error {
	return a.handOut(c, c.lease(), &a.metrics.counts.locked)
}

func (c *call) lease() time.Duration { return c.duration("lease", wire.DefaultLease, anyLease) }

func (a *API) handOut(c *call, lease time.Duration, count *atomic.Uint64) error {
	handOut := queue.HandOutCall{Caller: c.caller(), Pattern: c.receiveFrom(c.param(0)), Max: c.limit(1), Lease: lease, Key: c.idempotencyKey()}
	wait := c.wait()
	var receipts []string
	if lease > 0 && c.hasFields() {
		c.envelope(fields{"delete"}, func(r *reader, _ string) { receipts = r.texts(wire.MaxBatch) })
	}
	if c.err != nil {
		return c.err
	}
	var settled queue.Settled
	var err error
	if len(receipts) > 0 {
		settled, err = a.queue.Settle(c.ctx, queue.SettleCall{Caller: c.caller(), Verb: state.Delete, Receipts: receipts})
		if err != nil && problemOf(err).Code != wire.CodeLockLost {
			return err
		} else if err != nil {
			settled.Failed = receipts
		}
		a.metrics.counts.deleted.Add(uint64(len(receipts) - len(settled.Failed)))
	}
	messages, err := a.queue.HandOut(c.ctx, handOut, wait)
	if err != nil {
		return err
	}
	count.Add(uint64(len(messages)))
	answer := c.newBuffer().raw(`{"messages":`).messages(messages, false)
	if receipts != nil {
		answer.raw(`,"failed":`).texts(settled.Failed)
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
	if held := uint64(len(settle.Receipts) - len(settled.Failed)); settle.Verb == state.Delete {
		a.metrics.counts.deleted.Add(held)
	} else if settle.Verb == state.Release {
		a.metrics.counts.released.Add(held)
	}
	return c.answer(http.StatusOK, c.newBuffer().raw(`{"failed":`).texts(settled.Failed).optionalTime(`,"locked_until":`, settled.LockedUntil).raw("}"))
}
