package bus

import (
	"strconv"
	"sync/atomic"
	"time"
)

// A Message is something to send or to ask.
type Message struct {
	Subject string
	// Payload is one JSON value, and Meta a JSON object or nil.
	Payload, Meta []byte
	Hops          int
	// Broadcast is the scope "all": other projects may hear it too.
	Broadcast bool

	// queued is set in the copy of a push.
	queued *Pushed
}

// A bufferedMessage is a message as buffers hold it. All of a node's subscriptions share
// one, except that each receiver of a request has its own.
type bufferedMessage struct {
	fields []byte
	refs   atomic.Int32
	// order is that of a retained value, and otherwise zero.
	order uint64

	replyTo string
	// deadline is on this node's clock. Zeroing it withdraws the request.
	deadline time.Time
}

// stale reports whether the message is a request that may no longer be handed out.
func (p *bufferedMessage) stale(now time.Time) bool {
	return p.replyTo != "" && !now.Before(p.deadline)
}

// A sharedFields is what the messages of one call have in common, as JSON.
type sharedFields []byte

// newSharedFields takes a timeout for a request, and otherwise zero.
func newSharedFields(project string, timeout time.Duration) sharedFields {
	return sharedFieldsAt(project, time.Now(), timeout)
}

func sharedFieldsAt(project string, now time.Time, timeout time.Duration) sharedFields {
	s := appendWord(make([]byte, 0, 96+len(project)), `,"project":`, project)
	s = appendTime(append(s, `,"sent_at":`...), now)
	if timeout > 0 {
		s = appendTime(append(s, `,"deadline":`...), now.Add(timeout))
	}
	return s
}

// encode writes the message's JSON fields, which every subscriber then gets as they are.
func (m *Message) encode(s sharedFields) []byte {
	const syntaxBytes = len(`"subject":"","payload":,"scope":"project","hops":0,"meta":`)
	fields := make([]byte, 0, syntaxBytes+len(m.Subject)+len(m.Payload)+len(s)+len(m.Meta)+m.queued.fieldBytes())
	fields = append(appendWord(fields, `"subject":`, m.Subject), `,"payload":`...)
	if m.queued != nil {
		fields = m.queued.appendPayload(fields)
	}
	fields = append(append(fields, m.Payload...), s...)
	scope := "project"
	if m.Broadcast {
		scope = "all"
	}
	fields = appendWord(fields, `,"scope":`, scope)
	fields = strconv.AppendInt(append(fields, `,"hops":`...), int64(m.Hops), 10)
	if len(m.Meta) > 0 {
		fields = append(append(fields, `,"meta":`...), m.Meta...)
	}
	if m.queued != nil {
		fields = m.queued.appendFields(fields)
	}
	return fields
}

// appendWord appends a field whose string needs no escapes.
func appendWord(dst []byte, name, word string) []byte {
	return append(append(append(append(dst, name...), '"'), word...), '"')
}

func appendTime(dst []byte, t time.Time) []byte {
	dst = t.UTC().AppendFormat(append(dst, '"'), time.RFC3339) // the one layout that Go writes quickly
	milli := t.Nanosecond() / 1e6
	return append(dst[:len(dst)-1], '.', byte('0'+milli/100), byte('0'+milli/10%10), byte('0'+milli%10), 'Z', '"')
}
