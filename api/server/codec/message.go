package codec

import (
	"encoding/base64"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue"
	"github.com/busq/busq/queue/state"
)

// messageFieldBytes estimates the size of a message's JSON without its subject, payload and meta.
const messageFieldBytes = 256

// Messages appends a list of queued messages.
func (b *Buffer) Messages(messages []state.Message, peeked bool) *Buffer {
	size := 0
	for i := range messages {
		size += len(messages[i].Subject) + len(messages[i].Payload) + len(messages[i].Meta) + len(messages[i].By) + messageFieldBytes
		if messages[i].Binary {
			size += len(messages[i].Payload) / 3
		}
	}
	b.grow(size)
	b.Raw("[")
	for i := range messages {
		b.Comma(i).Message(&messages[i], peeked)
	}
	return b.Raw("]")
}

// Message appends a queued message, with its state if peeked is set.
func (b *Buffer) Message(m *state.Message, peeked bool) *Buffer {
	b.Raw(`{"id":`).Word(m.ID).Raw(`,"subject":`).Word(m.Subject).payload(m.Payload, m.Binary)
	b.OptionalJSON(`,"meta":`, m.Meta).Raw(`,"attempts":`).Number(int64(m.Attempts))
	b.Raw(`,"pushed_at":`).Time(m.PushedAt).Raw(`,"expires_at":`).Time(m.ExpiresAt)
	b.optionalText(`,"entity":`, m.Entity).OptionalNumber(`,"priority":`, int64(m.Priority))
	b.optionalText(`,"origin":`, m.Origin).optionalText(`,"first_id":`, m.FirstID).Sender(m.By)
	b.ChildCounts(m.Children).optionalText(`,"parent":`, m.Parent)
	b.ownRules(m.Own).OptionalTime(`,"run_until":`, m.RunUntil).OptionalJSON(`,"progress":`, m.Progress)
	switch {
	case peeked:
		b.Raw(`,"state":`).Word(m.State.String()).optionalText(`,"reason":`, m.Reason)
		b.OptionalTime(`,"locked_until":`, m.LockedUntil).OptionalTime(`,"ready_at":`, m.ReadyAt)
		if m.Retrying {
			b.Raw(`,"retrying":true`)
		}
		if m.BeenDead {
			b.Raw(`,"been_dead":true`)
		}
		if m.Cancelling {
			b.Raw(`,"cancelling":true`)
		}
	case m.Receipt != "":
		b.Raw(`,"receipt":`).Word(m.Receipt).Raw(`,"locked_until":`).Time(m.LockedUntil).optionalText(`,"reply_to":`, m.ReplyTo)
		b.OptionalNumber(`,"hops":`, int64(m.Hops))
		if m.CarriedBefore {
			b.Raw(`,"carried_before":true`)
		}
		if m.InDoubt {
			b.Raw(`,"in_doubt":true`)
		}
	}
	return b.Raw("}")
}

// ChildCounts appends the field children, unless the counts are nil.
func (b *Buffer) ChildCounts(counts *state.ChildCounts) *Buffer {
	if counts == nil {
		return b
	}
	b.Raw(`,"children":{"total":`).Number(counts.Total)
	return b.Raw(`,"done":`).Number(counts.Done).Raw(`,"failed":`).Number(counts.Failed).Raw("}")
}

// Sender appends the field by, unless the name is empty.
func (b *Buffer) Sender(name string) *Buffer { return b.optionalText(`,"by":`, name) }

func (b *Buffer) payload(payload []byte, binary bool) *Buffer {
	if !binary {
		return b.Raw(`,"payload":`).JSON(payload)
	}
	b.Bytes = base64.StdEncoding.AppendEncode(b.Raw(`,"payload":"`).Bytes, payload)
	return b.Raw(`","binary":true`)
}

// Words appends a list of strings that need no escapes.
func (b *Buffer) Words(words []string) *Buffer {
	b.Raw("[")
	for i, word := range words {
		b.Comma(i).Word(word)
	}
	return b.Raw("]")
}

// Texts appends a list of any strings.
func (b *Buffer) Texts(texts []string) *Buffer {
	b.Raw("[")
	for i, text := range texts {
		b.Comma(i).Text(text)
	}
	return b.Raw("]")
}

// Expiry is the reverse of StoredExpiry.
func Expiry(expiry time.Duration) time.Duration {
	if expiry == queue.Never {
		return time.Duration(wire.Never)
	}
	return expiry
}

// Problem appends the body of an error.
func (b *Buffer) Problem(p *wire.Problem) *Buffer {
	b.Raw(`{"title":`).Text(p.Title).Raw(`,"status":`).Number(int64(p.Status))
	b.Raw(`,"code":`).Text(string(p.Code)).Raw(`,"detail":`).Text(p.Detail)
	if p.Moved != nil {
		b.Raw(`,"moved":`).Number(*p.Moved)
	}
	return b.OptionalJSON(`,"details":`, p.Details).optionalText(`,"id":`, p.ID).Raw("}")
}

// Schedule appends a schedule.
func (b *Buffer) Schedule(s *state.Schedule) *Buffer {
	b.Skew = 0 // a schedule's times are wall-clock times already
	b.Raw(`{"name":`).Word(s.Name).optionalText(`,"cron":`, s.Cron)
	if s.Every != 0 {
		b.Raw(`,"every":`).Word(wire.Duration(s.Every).String())
	}
	b.Raw(`,"timezone":`).Text(s.Timezone).Raw(`,"message":`).draft(&s.Message).optionalText(`,"by":`, s.By)
	if s.Paused {
		b.Raw(`,"paused":true`)
	}
	b.Raw(`,"next_at":`).Time(s.NextAt).Raw(`,"last_at":`).Time(s.LastAt).Raw(`,"last_error":`)
	if s.LastError == "" {
		return b.Raw("null}")
	}
	return b.Text(s.LastError).Raw("}")
}

// Replaced appends the field replaced if the push removed any message, or if any draft has if_waiting=replace.
func (b *Buffer) Replaced(drafts []state.Draft, count int64) *Buffer {
	for i := range drafts {
		if count > 0 || drafts[i].IfWaiting == state.Replace {
			return b.Raw(`,"replaced":`).Number(count)
		}
	}
	return b
}
