package api

import (
	"encoding/base64"

	"github.com/busq/busq/queue/state"
)

// messageFieldBytes is about what a message takes beside its subject and content.
const messageFieldBytes = 256

// messages appends a list of queued messages.
func (b *buffer) messages(messages []state.Message, peeked bool) *buffer {
	size := 0
	for i := range messages {
		size += len(messages[i].Subject) + len(messages[i].Payload) + len(messages[i].Meta) + messageFieldBytes
		if messages[i].Binary {
			size += len(messages[i].Payload) / 3
		}
	}
	b.grow(size)
	b.raw("[")
	for i := range messages {
		b.comma(i).message(&messages[i], peeked)
	}
	return b.raw("]")
}

// message appends a queued message, with its state if it is only being looked at.
func (b *buffer) message(m *state.Message, peeked bool) *buffer {
	b.raw(`{"id":`).word(m.ID).raw(`,"subject":`).word(m.Subject).payload(m.Payload, m.Binary)
	b.optionalJSON(`,"meta":`, m.Meta).raw(`,"attempts":`).number(int64(m.Attempts))
	b.raw(`,"pushed_at":`).time(m.PushedAt).raw(`,"expires_at":`).time(m.ExpiresAt)
	b.optionalText(`,"entity":`, m.Entity).optionalNumber(`,"priority":`, int64(m.Priority))
	b.optionalText(`,"origin":`, m.Origin).optionalText(`,"first_id":`, m.FirstID)
	switch {
	case peeked:
		b.raw(`,"state":`).word(m.State.String()).optionalText(`,"reason":`, m.Reason)
		b.optionalTime(`,"locked_until":`, m.LockedUntil).optionalTime(`,"ready_at":`, m.ReadyAt)
	case m.Receipt != "":
		b.raw(`,"receipt":`).word(m.Receipt).raw(`,"locked_until":`).time(m.LockedUntil).optionalText(`,"reply_to":`, m.ReplyTo)
	}
	return b.raw("}")
}

func (b *buffer) payload(payload []byte, binary bool) *buffer {
	if !binary {
		return b.raw(`,"payload":`).json(payload)
	}
	b.bytes = base64.StdEncoding.AppendEncode(b.raw(`,"payload":"`).bytes, payload)
	return b.raw(`","binary":true`)
}

// words appends a list of strings that need no escapes.
func (b *buffer) words(words []string) *buffer {
	b.raw("[")
	for i, word := range words {
		b.comma(i).word(word)
	}
	return b.raw("]")
}

// texts appends a list of any strings.
func (b *buffer) texts(texts []string) *buffer {
	b.raw("[")
	for i, text := range texts {
		b.comma(i).text(text)
	}
	return b.raw("]")
}
