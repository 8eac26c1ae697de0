package api

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus"
)

const (
	// heartbeatInterval keeps an idle stream within every proxy's patience.
	heartbeatInterval = 15 * time.Second
	heartbeatComment  = ": listening\n\n"
	// maxStreamBatchBytes is what a stream takes from its buffer at once. Even a
	// slow reader is back for more before its subscription can lapse.
	maxStreamBatchBytes = writeBytes
)

var eventStreamType = []string{"text/event-stream"}

// listen streams from a subscription that lasts as long as the call.
func (a *API) listen(c *call) error {
	id, err := c.openSubscription(bus.Options{
		Patterns: []string{c.receiveFrom(c.param(0))}, Group: c.text("group", ""),
		Broadcasts: c.flag("broadcasts", true), Queued: c.flag("queued", true), Requests: c.flag("requests", false), Retained: c.flag("retained", false),
	})
	if err != nil {
		return err
	}
	// It may have ended already, with its token or its node.
	defer func() { _ = a.bus.Unsubscribe(context.WithoutCancel(c.ctx), c.busCaller(), id) }()
	opening := heartbeatComment
	if c.fromEventSource() {
		// It sends Last-Event-ID only once it has had an id, and may reconnect before its first message.
		opening = ": listening\nid: 0\n\n"
	}
	if c.request.Header.Get("Last-Event-ID") != "" {
		// Nobody counted what was sent between the two connections.
		opening += "event: dropped\ndata: {\"dropped\":0}\n\n"
	}
	return c.stream(id, bus.Poll{}, opening)
}

// fromEventSource reports whether the caller looks like a browser's EventSource,
// which can give its token only in the query. The options may not have been read yet.
func (c *call) fromEventSource() bool {
	return c.request.Method == http.MethodGet && c.wantsStream() && c.request.URL.Query().Has(accessToken)
}

// refuseForNow sends a passing refusal as a stream that ends at once. EventSource
// reconnects after that, but gives up for good on any status but 200.
func (c *call) refuseForNow(p *wire.Problem) {
	event := newBuffer()
	defer event.free()
	c.respond(http.StatusOK, eventStreamType, event.raw("retry: 1000\nevent: refused\ndata: ").problem(p).raw("\n\n").bytes)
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
	err := c.stream(id, bus.Poll{After: after, Replay: true}, heartbeatComment)
	if c.writer.Written() {
		c.api.bus.Cut(c.busCaller(), id)
	}
	return err
}

// stream turns a series of polls into events, until one fails. The first does not
// wait, so that a refusal can still be the answer's status.
func (c *call) stream(id string, poll bus.Poll, opening string) error {
	poll.Max, poll.MaxBytes = wire.MaxBatch, maxStreamBatchBytes
	preamble := opening
	for heartbeat := time.Now().Add(heartbeatInterval); ; poll.Wait = time.Until(heartbeat) {
		batch, err := c.api.bus.Poll(c.ctx, c.busCaller(), id, poll)
		if err != nil {
			return err
		}
		if !time.Now().Before(heartbeat) {
			heartbeat, preamble = time.Now().Add(heartbeatInterval), cmp.Or(preamble, heartbeatComment)
		}
		if err := c.writeEvents(preamble, batch); err != nil {
			return err
		}
		poll.After, preamble = batch.Cursor, ""
	}
}

func (c *call) writeEvents(preamble string, batch bus.Batch) error {
	defer c.admission.Charge(batch.CopiedBytes)()
	out := spool{call: c, buffer: newBuffer(), contentType: eventStreamType, oneLine: true}
	defer out.free()
	if !c.writer.Written() {
		c.header().Set("X-Accel-Buffering", "no") // or nginx holds events back
	}
	out.raw(preamble)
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
