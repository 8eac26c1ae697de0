package bus

import (
	"errors"
	"fmt"
	"time"

	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
)

// A frame goes between nodes as a byte for its tag, and then a versioned record.
type frame interface {
	pack.Record
	tag() byte
}

const (
	tagMessages byte = iota + 1
	tagRequest
	tagRefusal
	tagRoutes
	tagRelayedCall
)

// serialBytes is the most that naming one receiver adds to a frame.
const serialBytes = 9

func encodeFrame(f frame) []byte { return pack.Append([]byte{f.tag()}, f) }

func decodeFrame(data []byte) (frame, error) {
	if len(data) == 0 {
		return nil, errors.New("the frame is empty")
	}
	var f frame
	switch data[0] {
	case tagMessages:
		f = new(messagesFrame)
	case tagRequest:
		f = new(requestFrame)
	case tagRefusal:
		f = new(refusalFrame)
	case tagRoutes:
		f = new(routesFrame)
	case tagRelayedCall:
		f = new(relayedCall)
	default:
		return nil, fmt.Errorf("frame tag %d: %w", data[0], pack.ErrTooNew)
	}
	if err := pack.Decode(data[1:], f); err != nil {
		return nil, err
	}
	return f, nil
}

type messagesFrame struct{ runs []run }

// A run is messages that all go to the same subscriptions.
type run struct {
	serials  []uint64
	messages [][]byte
}

func (*messagesFrame) tag() byte { return tagMessages }

func (f *messagesFrame) Fields(c *pack.Codec) {
	pack.List(c, &f.runs, func(c *pack.Codec, r *run) {
		pack.List(c, &r.serials, pack.Uint)
		pack.List(c, &r.messages, pack.Bytes)
	})
}

type requestFrame struct {
	fields     []byte
	timeout    time.Duration
	recipients []recipient
}

// A recipient is one receiver's part in a request.
type recipient struct {
	serial  uint64
	replyTo string
}

func (*requestFrame) tag() byte { return tagRequest }

func (f *requestFrame) Fields(c *pack.Codec) {
	pack.Bytes(c, &f.fields)
	pack.Int(c, &f.timeout)
	pack.List(c, &f.recipients, func(c *pack.Codec, t *recipient) {
		pack.Uint(c, &t.serial)
		pack.String(c, &t.replyTo)
	})
}

// A refusalFrame says that a receiver will not be handed a request.
type refusalFrame struct {
	replyTo string
	why     problem.Refusal
}

func (*refusalFrame) tag() byte { return tagRefusal }

func (f *refusalFrame) Fields(c *pack.Codec) {
	pack.String(c, &f.replyTo)
	packRefusal(c, &f.why)
}

type routesFrame struct {
	routes []routeState
	// complete means that the sender had nothing more to tell.
	complete bool
}

type routeState struct {
	subscriptionInfo
	availability availability
	ended        bool
}

func (*routesFrame) tag() byte { return tagRoutes }

func (f *routesFrame) Fields(c *pack.Codec) {
	pack.List(c, &f.routes, func(c *pack.Codec, r *routeState) {
		pack.Uint(c, &r.serial)
		if pack.Bool(c, &r.ended); r.ended {
			return
		}
		packStrings(c, &r.id, &r.project, &r.tokenID, &r.by, &r.Name, &r.Group)
		pack.List(c, &r.Patterns, pack.String)
		pack.Bool(c, &r.Broadcasts)
		pack.Bool(c, &r.Queued)
		pack.Bool(c, &r.Requests)
		pack.Uint(c, &r.availability)
		if c.Since(2, r.Retained) {
			pack.Bool(c, &r.Retained)
		}
	})
	pack.Bool(c, &f.complete)
}

func (*relayedCall) tag() byte { return tagRelayedCall }

func (e *relayedCall) Fields(c *pack.Codec) {
	pack.Uint(c, &e.verb)
	packStrings(c, &e.address, &e.caller.TokenID)
	switch e.verb {
	case verbPoll:
		pack.Uint(c, &e.poll.After)
		pack.Int(c, &e.poll.Max)
		pack.Int(c, &e.poll.MaxBytes)
		pack.Int(c, &e.poll.Wait)
		pack.Bool(c, &e.poll.Replay)
		if c.Reading() && e.poll.Max < 1 {
			c.Fail(errors.New("a poll for no messages"))
		}
	case verbResubscribe:
		pack.List(c, &e.patterns, pack.String)
	case verbReply:
		pack.String(c, &e.caller.Project)
		pack.List(c, &e.caller.Receive, pack.String)
		pack.Bool(c, &e.caller.Broadcasts)
		pack.List(c, &e.answers, func(c *pack.Codec, a *Answer) {
			pack.String(c, &a.To)
			pack.String(c, &a.Code)
			pack.String(c, &a.Message)
			pack.Bytes(c, &a.Payload)
			pack.Bytes(c, &a.Details)
		})
	case verbCut, verbUnsubscribe:
	default:
		c.Fail(fmt.Errorf("verb %d: %w", e.verb, pack.ErrTooNew))
	}
}

// A relayResult answers a frame that was sent as a call.
type relayResult struct {
	refusal problem.Refusal // has no Code after a success
	batch   Batch
	// refusals has one for each of a relayed call's answers.
	refusals []problem.Refusal
}

func (o *relayResult) Fields(c *pack.Codec) {
	packRefusal(c, &o.refusal)
	pack.Uint(c, &o.batch.Cursor)
	pack.Uint(c, &o.batch.Dropped)
	pack.List(c, &o.batch.Messages, func(c *pack.Codec, m *Delivery) {
		pack.Uint(c, &m.Seq)
		pack.Bytes(c, &m.Fields)
		pack.String(c, &m.ReplyTo)
	})
	pack.List(c, &o.refusals, packRefusal)
}

func packRefusal(c *pack.Codec, r *problem.Refusal) {
	pack.String(c, &r.Code)
	pack.String(c, &r.Detail)
}

func packStrings(c *pack.Codec, fields ...*string) {
	for _, field := range fields {
		pack.String(c, field)
	}
}
