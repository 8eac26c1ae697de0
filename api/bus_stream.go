package api

import (
	"context"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus"
)

const (
	// heartbeatInterval keeps an idle stream within every proxy's patience.
	heartbeatInterval = 15 * time.Second
	// maxStreamBatchBytes is what a stream takes from its buffer at once. Even a
	// slow reader is back for more before its subscription can lapse.
	maxStreamBatchBytes = writeBytes
)

var eventStreamType = []string{"text/event-stream"}

// listen streams from a subscription that lasts as long as the call.
func (a *API) listen(c *call) error {
	id, err := c.openSubscription(bus.Options{
		Patterns: []string{c.receiveFrom(c.param(0))}, Group: c.text("group", ""),
		Broadcasts: c.flag("broadcasts", true), Queued: c.flag("queued", true), Requests: c.flag("requests", false),
	})
	if err != nil {
		return err
	}
	// It may have ended already, with its token or its node.
	defer func() { _ = a.bus.Unsubscribe(context.WithoutCancel(c.ctx), c.busCaller(), id) }()
	return c.stream(id, bus.Poll{})
}

// resumeStream streams from a subscription that outlives the call.
func (c *call) resumeStream(id string, after uint64) error {
	// EventSource reconnects with its first URL, so the header is the newer.
	if last := c.request.Header.Get("Last-Event-ID"); last != "" {
		after = c.busCursor("Last-Event-ID", last)
	}
	if c.err != nil {
		return c.err
	}
	err := c.stream(id, bus.Poll{After: after, Replay: true})
	if c.writer.Written() {
		c.api.bus.Cut(c.busCaller(), id)
	}
	return err
}

// stream turns a series of polls into events, until one fails. The first does not
// wait, so that a refusal can still be the answer's status.
func (c *call) stream(id string, poll bus.Poll) error {
	poll.Max, poll.MaxBytes = wire.MaxBatch, maxStreamBatchBytes
	for heartbeat := time.Now(); ; poll.Wait = time.Until(heartbeat) {
		batch, err := c.api.bus.Poll(c.ctx, c.busCaller(), id, poll)
		if err != nil {
			return err
		}
		due := !time.Now().Before(heartbeat)
		if due {
			heartbeat = time.Now().Add(heartbeatInterval)
		}
		if err := c.writeEvents(batch, due); err != nil {
			return err
		}
		poll.After = batch.Cursor
	}
}

func (c *call) writeEvents(batch bus.Batch, heartbeat bool) error {
	defer c.countCopies(batch)()
	out := spool{call: c, buffer: newBuffer(), contentType: eventStreamType, oneLine: true}
	defer out.free()
	if !c.writer.Written() {
		c.header().Set("X-Accel-Buffering", "no") // or nginx holds events back
	}
	if heartbeat {
		out.raw(": listening\n\n")
	}
	if batch.Dropped > 0 {
		out.raw("event: dropped\ndata: {\"dropped\":").number(int64(batch.Dropped)).raw("}\n\n")
	}
	for _, m := range batch.Messages {
		out.raw("id: ").number(int64(m.Seq)).raw("\ndata: ")
		out.delivery(m)
		out.raw("\n\n")
	}
	out.flush()
	return out.err
}
