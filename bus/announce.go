package bus

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/log/limits"
)

// A Pushed is a queued message that has just become ready.
type Pushed struct {
	ID            string
	Payload, Meta []byte
	Hops          int
	// Subject, if set, stands in for the one given to Announce.
	Subject string
	// Binary means that Payload is bytes, not JSON.
	Binary         bool
	Entity, Origin string
	Priority       int
	// Retained means that it is a value of a queue that retains, which Update is given too. Order is then greater
	// than that of its project's earlier values.
	Retained bool
	Order    uint64
}

// Hears reports whether a push to this subject would reach any subscription.
func (b *Bus) Hears(project, subject string) bool { return b.anyoneHears(pushed, project, subject) }

func (b *Bus) anyoneHears(k kind, project, subject string) (hears bool) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if own := b.router.projects[project]; own != nil {
		own.Match(subject, func(routes []*route) {
			hears = hears || slices.ContainsFunc(routes, func(r *route) bool { return r.hears(k) })
		})
	}
	return hears
}

// Announce sends copies of pushed messages. It never waits, and keeps none of
// their bytes.
func (b *Bus) Announce(project, subject string, ready []Pushed) {
	d := fanOut{bus: b, transmit: func(p *peer, frame []byte) bool { return b.link.Send(p.name, frame) }}
	messages := make([]Message, 0, len(ready))
	for i := range ready {
		if messages = append(messages, ready[i].message(subject)); i+1 < len(ready) && ready[i+1].Retained == ready[i].Retained {
			continue
		}
		k := pushed
		if ready[i].Retained {
			k = pushedToRetain
		}
		d.run(k, project, messages)
		messages = messages[:0]
	}
}

func (p *Pushed) message(subject string) Message {
	return Message{Subject: cmp.Or(p.Subject, subject), Meta: p.Meta, Hops: p.Hops, queued: p}
}

func (p *Pushed) omitted() bool { return len(p.Payload) > limits.MaxPayloadBytes }

// fieldBytes is about what the copy of a push has more than other messages. p may be nil.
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
	case p.omitted():
		return append(fields, `null,"omitted":true`...)
	case p.Binary:
		return append(base64.StdEncoding.AppendEncode(append(fields, '"'), p.Payload), '"')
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
		fields, _ = jsontext.AppendQuote(append(fields, `,"entity":`...), p.Entity) // it has been checked to be UTF-8
	}
	if p.Priority != 0 {
		fields = strconv.AppendInt(append(fields, `,"priority":`...), int64(p.Priority), 10)
	}
	if p.Origin != "" {
		fields = appendWord(fields, `,"origin":`, p.Origin)
	}
	return fields
}
