package bus

import (
	"encoding/base64"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/log/limits"
)

// A Pushed describes a queued message to subscribers.
type Pushed struct {
	ID, Subject   string
	Payload, Meta []byte
	Hops          int
	// Binary is true if Payload is bytes, not JSON.
	Binary         bool
	Entity, Origin string
	Priority       int
	// By is the name of the token that pushed the message.
	By string
	// Retained is true if the message is a value of a queue that retains. Such a message is given to Update as well.
	Retained bool
	// Order sorts the changes to a project's values: a later change never has a lower one.
	Order uint64
	// Removed, if it is not empty, says how the value went, with nothing to replace it. There is then no Payload.
	Removed string
}

// Hears reports whether the copy of a push to a subject would reach any subscription.
func (b *Bus) Hears(project, subject string) bool { return b.anyoneHears(kindPush, project, subject) }

// Announce sends copies of the messages that have just become ready. It never waits, and keeps none of their bytes.
func (b *Bus) Announce(project string, ready []Pushed) {
	f := fanOut{bus: b, transmit: func(p *peer, frame []byte) bool { return b.link.Send(p.name, frame) }}
	messages := make([]Message, 0, len(ready))
	for i := range ready {
		messages = append(messages, ready[i].message())
		if i+1 < len(ready) && ready[i+1].Retained == ready[i].Retained {
			continue // neighbours of one kind are sent together
		}
		kind := kindPush
		if ready[i].Retained {
			kind = kindRetainedPush
		}
		f.send(kind, project, messages)
		messages = messages[:0]
	}
}

func (p *Pushed) message() Message {
	return Message{Subject: p.Subject, Meta: p.Meta, Hops: p.Hops, By: p.By, queued: p}
}

func (p *Pushed) position() *ValuePosition { return &ValuePosition{Subject: p.Subject, Order: p.Order} }

// omitted reports whether the payload is too large for the bus.
func (p *Pushed) omitted() bool { return len(p.Payload) > limits.MaxPayloadBytes }

// fieldBytes estimates the bytes that appendPayload and appendFields add. p may be nil.
func (p *Pushed) fieldBytes() int {
	if p == nil {
		return 0
	}
	bytes := len(`,"queued_id":""`) + len(p.ID)
	switch {
	case p.omitted():
	case p.Binary:
		bytes += base64.StdEncoding.EncodedLen(len(p.Payload))
	default:
		bytes += len(p.Payload)
	}
	if p.omitted() || p.Binary || p.Retained || p.Entity != "" || p.Origin != "" || p.Priority != 0 {
		bytes += len(`null,"omitted":true,"binary":true,"entity":"","origin":"","priority":0`) + len(p.Entity) + len(p.Origin)
	}
	return bytes
}

func (p *Pushed) appendPayload(fields []byte) []byte {
	switch {
	case p.Removed != "":
		return appendWord(fields, `null,"removed":`, p.Removed)
	case p.omitted():
		return append(fields, `null,"omitted":true`...)
	case p.Binary:
		fields = append(fields, '"')
		fields = base64.StdEncoding.AppendEncode(fields, p.Payload)
		return append(fields, '"')
	default:
		return append(fields, p.Payload...)
	}
}

func (p *Pushed) appendFields(fields []byte) []byte {
	if p.ID != "" {
		fields = appendWord(fields, `,"queued_id":`, p.ID)
	}
	if p.Binary {
		fields = append(fields, `,"binary":true`...)
	}
	if p.Entity != "" {
		fields = append(fields, `,"entity":`...)
		fields, _ = jsontext.AppendQuote(fields, p.Entity) // the push checked that the entity is UTF-8
	}
	if p.Priority != 0 {
		fields = append(fields, `,"priority":`...)
		fields = strconv.AppendInt(fields, int64(p.Priority), 10)
	}
	if p.Origin != "" {
		fields = appendWord(fields, `,"origin":`, p.Origin)
	}
	return fields
}
