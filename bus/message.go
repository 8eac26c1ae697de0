package bus

import (
	"strconv"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// A Message is the content of a send or of a request.
type Message struct {
	Subject string
	// Payload is one JSON value. Meta is a JSON object, or nil.
	Payload, Meta []byte
	Hops          int
	// Broadcast is true for the scope "all", in which other projects may hear the message too.
	Broadcast bool
	// By is the name of the token that sent the message. Receivers in other projects are not told it.
	By string

	// queued is set if the message is the copy of a push.
	queued *Pushed
}

// A bufferedMessage is an encoded message in subscriptions' buffers. All the subscriptions of a node share one, except
// that each receiver of a request has its own.
type bufferedMessage struct {
	// fields is the inside of the message's JSON object.
	fields []byte
	// holders counts the buffers that hold the message.
	holders atomic.Int32
	// value is set if the message is a retained value, or says that one was removed.
	value *ValuePosition

	// replyTo and deadline are set for a request. The deadline is by this node's clock, and zeroing it withdraws the request.
	replyTo  string
	deadline time.Time
}

// stale reports whether the message is a request that may no longer be handed out.
func (m *bufferedMessage) stale(now time.Time) bool {
	return m.replyTo != "" && !now.Before(m.deadline)
}

// sharedFields are the JSON fields that are the same in all the messages of one call.
type sharedFields []byte

// newSharedFields encodes the project and the present time. The timeout is zero unless the messages are requests.
func newSharedFields(project string, timeout time.Duration) sharedFields {
	return sharedFieldsAt(project, time.Now(), timeout)
}

func sharedFieldsAt(project string, sentAt time.Time, timeout time.Duration) sharedFields {
	fields := make([]byte, 0, 96+len(project))
	fields = appendWord(fields, `,"project":`, project)
	fields = appendTime(fields, `,"sent_at":`, sentAt)
	if timeout > 0 {
		fields = appendTime(fields, `,"deadline":`, sentAt.Add(timeout))
	}
	return fields
}

// encode returns the message's JSON fields, which every subscriber in its project then gets unchanged.
func (m *Message) encode(shared sharedFields) []byte {
	const syntaxBytes = len(`"subject":"","payload":,"scope":"project","hops":0,"by":"","meta":`)
	size := syntaxBytes + len(m.Subject) + len(m.Payload) + len(shared) + len(m.By) + len(m.Meta) + m.queued.fieldBytes()
	fields := make([]byte, 0, size)
	fields = appendWord(fields, `"subject":`, m.Subject)
	fields = append(fields, `,"payload":`...)
	if m.queued != nil {
		fields = m.queued.appendPayload(fields)
	} else {
		fields = append(fields, m.Payload...)
	}
	fields = append(fields, shared...)
	scope := "project"
	if m.Broadcast {
		scope = "all"
	}
	fields = appendWord(fields, `,"scope":`, scope)
	fields = append(fields, `,"hops":`...)
	fields = strconv.AppendInt(fields, int64(m.Hops), 10)
	if m.By != "" {
		fields = append(fields, `,"by":`...)
		fields, _ = jsontext.AppendQuote(fields, m.By) // a token's name came from JSON, so it is UTF-8
	}
	if len(m.Meta) > 0 {
		fields = append(fields, `,"meta":`...)
		fields = append(fields, m.Meta...)
	}
	if m.queued != nil {
		fields = m.queued.appendFields(fields)
	}
	return fields
}

// encodeAnonymously returns the fields that receivers in other projects get.
func (m *Message) encodeAnonymously(shared sharedFields) []byte {
	anonymous := *m
	anonymous.By = ""
	return anonymous.encode(shared)
}

// appendWord appends a field whose string needs no escapes.
func appendWord(fields []byte, name, word string) []byte {
	fields = append(fields, name...)
	fields = append(fields, '"')
	fields = append(fields, word...)
	return append(fields, '"')
}

// appendTime appends a field with a time in UTC, to the millisecond. Go has a fast path only for the layout RFC3339, so
// this uses that layout and puts the milliseconds before its final Z.
func appendTime(fields []byte, name string, t time.Time) []byte {
	fields = append(fields, name...)
	fields = append(fields, '"')
	fields = t.UTC().AppendFormat(fields, time.RFC3339)
	milli := t.Nanosecond() / 1e6
	return append(fields[:len(fields)-1], '.', byte('0'+milli/100), byte('0'+milli/10%10), byte('0'+milli%10), 'Z', '"')
}
