package native

import (
	"cmp"
	"context"
	"time"

	"github.com/busq/busq/api/server/codec"
	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus"
)

const (
	// heartbeatInterval keeps an idle stream within every proxy's patience.
	heartbeatInterval = 15 * time.Second
	heartbeatComment  = ": listening\n\n"
	// maxStreamBatchBytes is what a stream takes from its buffer at once. Even a
	// slow reader is back for more before its subscription can lapse.
	maxStreamBatchBytes = rest.WriteBytes
)

// Listen streams from a subscription that lasts as long as the call.
func Listen(c *rest.Call) error {
	id, err := openSubscription(c, bus.Options{
		Patterns: []string{c.ReceiveFrom(c.Param(0))}, Group: c.Text("group", ""),
		Broadcasts: c.Flag("broadcasts", true), Queued: c.Flag("queued", true), Requests: c.Flag("requests", false), Retained: c.Flag("retained", false),
	})
	if err != nil {
		return err
	}
	// It may have ended already, with its token or its node.
	defer func() { _ = c.Bus.Unsubscribe(context.WithoutCancel(c.Ctx), busCaller(c), id) }()
	opening := heartbeatComment
	if c.FromEventSource() {
		// It sends Last-Event-ID only once it has had an id, and may reconnect before its first message.
		opening = ": listening\nid: 0\n\n"
	}
	if c.Request.Header.Get("Last-Event-ID") != "" {
		// Nobody counted what was sent between the two connections.
		opening += "event: dropped\ndata: {\"dropped\":0}\n\n"
	}
	return stream(c, id, bus.Poll{}, opening)
}

// resumeStream streams from a subscription that outlives the call.
func resumeStream(c *rest.Call, id string, after uint64) error {
	// EventSource reconnects with its first URL, so the header is the newer.
	if last := c.Request.Header.Get("Last-Event-ID"); last != "" {
		after = busCursor(c, "Last-Event-ID", last)
	}
	if c.Err != nil {
		return c.Err
	}
	err := stream(c, id, bus.Poll{After: after, Replay: true}, heartbeatComment)
	if c.Writer.Written() {
		c.Bus.Cut(busCaller(c), id)
	}
	return err
}

// stream turns a series of polls into events, until one fails. The first does not
// wait, so that a refusal can still be the answer's status.
func stream(c *rest.Call, id string, poll bus.Poll, opening string) error {
	poll.Max, poll.MaxBytes = wire.MaxBatch, maxStreamBatchBytes
	preamble := opening
	for heartbeat := time.Now().Add(heartbeatInterval); ; poll.Wait = time.Until(heartbeat) {
		batch, err := c.Bus.Poll(c.Ctx, busCaller(c), id, poll)
		if err != nil {
			return err
		}
		if !time.Now().Before(heartbeat) {
			heartbeat, preamble = time.Now().Add(heartbeatInterval), cmp.Or(preamble, heartbeatComment)
		}
		if err := writeEvents(c, preamble, batch); err != nil {
			return err
		}
		poll.After, preamble = batch.Cursor, ""
	}
}

func writeEvents(c *rest.Call, preamble string, batch bus.Batch) error {
	defer c.Admission.Charge(batch.CopiedBytes)()
	out := spool{call: c, Buffer: codec.NewBuffer(), contentType: rest.EventStreamType, oneLine: true}
	defer out.Free()
	if !c.Writer.Written() {
		c.Header().Set("X-Accel-Buffering", "no") // or nginx holds events back
	}
	out.Raw(preamble)
	if batch.Dropped > 0 {
		out.Raw("event: dropped\ndata: {\"dropped\":").Number(int64(batch.Dropped)).Raw("}\n\n")
	}
	for _, m := range batch.Messages {
		out.Raw("id: ").Number(int64(m.Seq)).Raw("\ndata: ")
		out.delivery(m)
		out.Raw("\n\n")
	}
	out.flush()
	return out.err
}
