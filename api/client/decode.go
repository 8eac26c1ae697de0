package client

import (
	"bytes"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Lists of messages are most of what a client reads, and neighbouring messages mostly have the same subject and times.
// So this file decodes those lists by hand, and decodes such a field again only when its JSON changes.

func decode(body []byte, into any) error { return json.Unmarshal(body, into, verbatim) }

// A fieldReader reads the objects of a list. After its first error it does nothing.
type fieldReader struct {
	decoder *jsontext.Decoder
	err     error
}

// readList calls read for each field of each object, with its name in quotes. read must consume the value.
func readList[Item any](decoder *jsontext.Decoder, list *[]Item, read func(r *fieldReader, item *Item, name []byte)) error {
	r := &fieldReader{decoder: decoder}
	*list = (*list)[:0] // an earlier attempt's answer may have been cut part way
	r.expect('[')
	for r.more(']') {
		*list = append(*list, *new(Item))
		r.expect('{')
		for r.more('}') {
			read(r, &(*list)[len(*list)-1], r.value())
		}
	}
	return r.err
}

func (r *fieldReader) expect(kind jsontext.Kind) {
	var token jsontext.Token
	if r.err != nil {
		return
	}
	token, r.err = r.decoder.ReadToken()
	if r.err == nil && token.Kind() != kind {
		r.err = fmt.Errorf("found %v in place of %v", token.Kind(), kind)
	}
}

// more reports whether another item follows, and otherwise consumes the end of the list or object.
func (r *fieldReader) more(end jsontext.Kind) bool {
	if r.err == nil && r.decoder.PeekKind() != end {
		return true
	}
	r.expect(end)
	return false
}

// value returns the next JSON value, which is valid until the next read.
func (r *fieldReader) value() (value []byte) {
	if r.err == nil {
		value, r.err = r.decoder.ReadValue()
	}
	return value
}

func (r *fieldReader) into(field any) {
	if value := r.value(); r.err == nil {
		r.err = decode(value, field)
	}
}

func (r *fieldReader) text() string {
	var onStack [64]byte
	text := onStack[:0]
	value := r.value()
	if r.err == nil {
		text, r.err = jsontext.AppendUnquote(text, value)
	}
	return string(text)
}

func (r *fieldReader) number() (n uint64) {
	if value := r.value(); r.err == nil {
		n, r.err = strconv.ParseUint(string(value), 10, 64)
	}
	return n
}

// A cachedField is the last value of a field, and the JSON that it came from.
type cachedField[Value any] struct {
	raw   []byte
	value Value
}

func (last *cachedField[Value]) read(r *fieldReader) Value {
	if raw := r.value(); r.err == nil && !bytes.Equal(raw, last.raw) {
		last.raw = append(last.raw[:0], raw...)
		last.value = *new(Value)
		r.err = decode(raw, &last.value)
	}
	return last.value
}

type messages []Message

func (list *messages) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	var subject cachedField[string]
	var pushedAt, expiresAt, lockedUntil cachedField[time.Time]
	return readList(decoder, (*[]Message)(list), func(r *fieldReader, m *Message, name []byte) {
		switch string(name) {
		case `"id"`:
			m.ID = r.text()
		case `"subject"`:
			m.Subject = subject.read(r)
		case `"payload"`:
			m.Payload = bytes.Clone(r.value())
		case `"meta"`:
			r.into(&m.Meta)
		case `"attempts"`:
			m.Attempts = int(r.number())
		case `"pushed_at"`:
			m.PushedAt = pushedAt.read(r)
		case `"expires_at"`:
			if at := expiresAt.read(r); !at.IsZero() {
				m.ExpiresAt = new(at)
			}
		case `"receipt"`:
			m.Receipt = r.text()
		case `"locked_until"`:
			m.LockedUntil = lockedUntil.read(r)
		case `"entity"`:
			m.Entity = r.text()
		case `"priority"`:
			m.Priority = int(r.number())
		case `"binary"`:
			r.into(&m.Binary)
		case `"origin"`:
			m.Origin = r.text()
		case `"first_id"`:
			m.FirstID = r.text()
		case `"reply_to"`:
			m.ReplyTo = r.text()
		default:
			r.value()
		}
	})
}

type busMessages []BusMessage

func (list *busMessages) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	var subject, project, scope cachedField[string]
	var sentAt, deadline cachedField[time.Time]
	return readList(decoder, (*[]BusMessage)(list), func(r *fieldReader, m *BusMessage, name []byte) {
		switch string(name) {
		case `"seq"`:
			m.Seq = r.number()
		case `"subject"`:
			m.Subject = subject.read(r)
		case `"payload"`:
			m.Payload = bytes.Clone(r.value())
		case `"project"`:
			m.Project = project.read(r)
		case `"scope"`:
			m.Scope = Scope(scope.read(r))
		case `"hops"`:
			m.Hops = int(r.number())
		case `"sent_at"`:
			m.SentAt = sentAt.read(r)
		case `"meta"`:
			r.into(&m.Meta)
		case `"queued_id"`:
			m.QueuedID = r.text()
		case `"reply_to"`:
			m.ReplyTo = r.text()
		case `"deadline"`:
			m.Deadline = deadline.read(r)
		case `"entity"`:
			m.Entity = r.text()
		case `"priority"`:
			m.Priority = int(r.number())
		case `"binary"`:
			r.into(&m.Binary)
		case `"origin"`:
			m.Origin = r.text()
		case `"omitted"`:
			r.into(&m.Omitted)
		case `"retained"`:
			r.into(&m.Retained)
		case `"removed"`:
			m.Removed = r.text()
		default:
			r.value()
		}
	})
}
