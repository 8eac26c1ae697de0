package native

import (
	"cmp"
	"context"
	"time"

	"github.com/busq/busq/api/server/codec"
	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus"
	"github.com/busq/busq/log/problem"
)

const (
	// heartbeatInterval is short enough that no common proxy closes an idle stream.
	heartbeatInterval = 15 * time.Second
	heartbeatComment  = ": listening\n\n"
	// A stream takes at most this much from its subscription at once. It is little, because thousands of streams may each
	// hold a batch while they wait for their readers.
	maxStreamBatchMessages = 256
	maxStreamBatchBytes    = 32 << 10
)

// errStreamLost takes the place of subscription_gone for a stream that made its own subscription. Connecting again would
// succeed, but EventSource never does that after a 404.
var errStreamLost = problem.New(wire.CodeUnavailable,
	"the stream's subscription ended because this node fell behind; connect again")

// Listen streams from a subscription that lasts as long as the call.
func Listen(c *rest.Call) error {
	id, err := openSubscription(c, bus.Options{
		Patterns:   []string{c.ReceiveFrom(c.Param(0))},
		Group:      c.Text("group", ""),
		Broadcasts: c.Flag("broadcasts", true),
		Queued:     c.Flag("queued", true),
		Requests:   c.Flag("requests", false),
		Retained:   c.Flag("retained", false),
	})
	if err != nil {
		return err
	}
	// The subscription may have ended already, with its token or its node.
	defer func() { _ = c.Bus.Unsubscribe(context.WithoutCancel(c.Ctx), busCaller(c), id) }()
	opening := heartbeatComment
	if c.FromEventSource() {
		// EventSource sends Last-Event-ID only once it has had an id, and it may reconnect before its first message.
		opening = ": listening\nid: 0\n\n"
	}
	if c.Request.Header.Get("Last-Event-ID") != "" {
		// Nobody counted the messages that were sent between the two connections.
		opening += "event: dropped\ndata: {\"dropped\":0}\n\n"
	}
	err = stream(c, id, bus.Poll{}, opening)
	if err != nil && problem.Of(err).Code == wire.CodeSubscriptionGone {
		return errStreamLost
	}
	return err
}

// resumeStream streams from a subscription that outlives the call.
func resumeStream(c *rest.Call, id string, after uint64) error {
	// EventSource reconnects with its first URL, so the header is newer than the option.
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

// stream turns a series of polls into events, until a poll or a write fails. The first poll does not wait, so that its
// error can still become the answer's status.
func stream(c *rest.Call, id string, poll bus.Poll, opening string) error {
	poll.Max = maxStreamBatchMessages
	poll.MaxBytes = maxStreamBatchBytes
	caller := busCaller(c)
	preamble := opening
	nextHeartbeat := time.Now().Add(heartbeatInterval)
	for {
		batch, err := c.Bus.Poll(c.Ctx, caller, id, poll)
		if err != nil {
			return err
		}
		if !time.Now().Before(nextHeartbeat) {
			nextHeartbeat = time.Now().Add(heartbeatInterval)
			preamble = cmp.Or(preamble, heartbeatComment)
		}
		if err := writeEvents(c, preamble, batch); err != nil {
			return err
		}
		preamble = ""
		poll.After = batch.Cursor
		poll.Wait = time.Until(nextHeartbeat)
	}
}

func writeEvents(c *rest.Call, preamble string, batch bus.Batch) error {
	defer c.Admission.Charge(batch.CopiedBytes)()
	out := spool{call: c, Buffer: codec.NewBuffer(), contentType: rest.EventStreamType, oneLine: true}
	defer out.Free()
	if !c.Writer.Written() {
		c.Header().Set("X-Accel-Buffering", "no") // without this, nginx holds events back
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
