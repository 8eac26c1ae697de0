package state

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/busq/busq/bus/subject"
)

// A modelAnswer is what one of a push's messages comes to in one queue.
type modelAnswer struct {
	message  *modelMessage
	kept     bool
	replaced int64
}

func (m *model) bytes() (bytes int64) {
	for _, message := range m.messages {
		if message.state != 0 {
			bytes += int64(len(message.payload))
		}
	}
	return bytes
}

func (m *model) depth(subject string) int64 { return int64(len(m.in(subject, Ready|Locked|Delayed))) }

func (m *model) limit(subject string) int64 {
	return cmp.Or(rule(m, subject, func(p Policy) *int64 { return p.MaxMessages }, 0), math.MaxInt64)
}

// checkpoint returns a function that takes the messages back to how they are now.
func (m *model) checkpoint() (undo func()) {
	saved := make([]modelMessage, len(m.messages))
	for i, message := range m.messages {
		saved[i] = *message
	}
	return func() {
		m.messages = m.messages[:len(saved)]
		for i := range saved {
			*m.messages[i] = saved[i]
		}
	}
}

// push deletes and stores one message after another, and takes it all back if any rule is then broken. It returns
// each message's answers, its own first, or else the codes of which one must be the refusal.
func (m *model) push(push *Push, finish []modelReceipt) (answers [][]modelAnswer, codes []string) {
	if slices.ContainsFunc(finish, func(r modelReceipt) bool { return !r.holds() }) {
		codes = append(codes, "lock_lost")
	}
	undo, bytes, depths, replacing := m.checkpoint(), m.bytes(), map[string]int64{}, map[string]bool{}
	for _, name := range modelSubjects {
		depths[name] = m.depth(name)
	}
	for _, receipt := range finish {
		if receipt.holds() {
			receipt.message.become(0, "deleted")
		}
	}
	old, grown := len(m.messages), map[string]bool{}
	for _, draft := range push.Messages {
		var stored []modelAnswer
		skipped := 0
		for _, d := range m.route(draft, push.Request) {
			switch code := m.vet(d, push.Request); {
			case code != "" && d.optional:
				skipped++
				continue
			case code != "":
				codes = append(codes, code)
			}
			before := m.of(d.Subject, cmp.Or(d.Entity, "none"), Ready|Delayed)
			replacing[d.Subject] = replacing[d.Subject] || d.IfWaiting == Replace && len(before) > 0 && slices.Index(m.messages, before[0]) < old
			answer := m.store(d, push.Request)
			stored, grown[d.Subject] = append(stored, answer), grown[d.Subject] || !answer.kept
		}
		if len(stored) == 0 {
			codes = append(codes, "no_receiver", "invalid_request", "too_large")
		} else {
			stored[0].message.history = append(stored[0].message.history, slices.Repeat([]string{"skipped"}, skipped)...)
		}
		answers = append(answers, stored)
	}
	for name := range grown {
		if grown[name] && m.depth(name) > m.limit(name) && (!replacing[name] || m.depth(name) > depths[name]) {
			codes = append(codes, "queue_full")
		}
	}
	if m.maxBytes > 0 && m.bytes() > max(bytes, m.maxBytes) {
		codes = append(codes, "project_full")
	}
	if codes != nil {
		undo()
	}
	return answers, codes
}

// route returns a message as its own queue takes it, and then its copies by name.
func (m *model) route(draft Draft, request bool) (drafts []Draft) {
	if request || !rule(m, draft.Subject, func(p Policy) *bool { return p.CopyOnly }, false) {
		drafts = append(drafts, draft)
	}
	for _, name := range modelSubjects {
		binding := m.bindings[name]
		if !request && name != draft.Subject && slices.ContainsFunc(binding.From, func(from string) bool { return subject.Matches(from, draft.Subject) }) {
			copied := draft
			copied.Subject, copied.Origin, copied.optional = name, draft.Subject, binding.Skip
			drafts = append(drafts, copied)
		}
	}
	for i, d := range drafts {
		if m.retains(d.Subject) {
			drafts[i].IfWaiting, drafts[i].Entity = Replace, cmp.Or(d.Entity, d.Origin, defaultEntity)
		}
	}
	return drafts
}

func (m *model) expiry(draft Draft) time.Duration {
	return cmp.Or(draft.Expiry, rule(m, draft.Subject, func(p Policy) *time.Duration { return p.DefaultExpiry }, m.defaultExpiry))
}

func (m *model) tooLarge(subject string, bytes int) bool {
	return int64(bytes) > rule(m, subject, func(p Policy) *int64 { return p.MaxPayload }, DefaultMaxPayload)
}

func (m *model) vet(draft Draft, request bool) (code string) {
	switch expiry := m.expiry(draft); {
	case m.retains(draft.Subject) && request:
		return "invalid_request"
	case m.tooLarge(draft.Subject, len(draft.Payload)):
		return "too_large"
	case draft.Delay > 0 && (m.retains(draft.Subject) || expiry != Never && draft.Delay >= expiry):
		return "invalid_request"
	default:
		return ""
	}
}

func (m *model) store(draft Draft, request bool) (answer modelAnswer) {
	message := &modelMessage{
		subject: draft.Subject, payload: string(draft.Payload), asking: request, place: len(m.messages), pushedAt: m.now,
		entity: draft.Entity, priority: int(draft.Priority), origin: draft.Origin,
	}
	if message.become(Ready, "pushed"); draft.Delay > 0 {
		message.state, message.until = Delayed, m.now+draft.Delay.Milliseconds()
	}
	if expiry := m.expiry(draft); expiry != Never {
		message.expiresAt = m.now + expiry.Milliseconds()
	}
	if draft.IfWaiting == Keep {
		for _, waiting := range m.of(draft.Subject, draft.Entity, Ready|Delayed) {
			if waiting.lock == 0 {
				return modelAnswer{message: waiting, kept: true}
			}
		}
	}
	if draft.IfWaiting == Replace {
		if ready := m.of(draft.Subject, draft.Entity, Ready); len(ready) > 0 && message.state == Ready {
			message.place = ready[0].place
		}
		for _, other := range m.of(draft.Subject, draft.Entity, AnyState) {
			if other.replaced = true; other.state != Locked {
				other.become(0, "replaced")
				answer.replaced++
			}
		}
	}
	m.messages, answer.message = append(m.messages, message), message
	return answer
}

// move returns the new messages, and the code with which it stopped, if it did.
func (m *model) move(call *Move) (moved []*modelMessage, code string) {
	for _, message := range m.of(call.Subject, call.Entity, call.States&^Locked) {
		switch {
		case m.expired(message) || message.pushedAt < call.Since:
			continue
		case m.tooLarge(call.To, len(message.payload)):
			return moved, "too_large"
		case call.Keep && m.maxBytes > 0 && m.bytes()+int64(len(message.payload)) > m.maxBytes:
			return moved, "project_full"
		case m.depth(call.To) >= m.limit(call.To):
			return moved, "queue_full"
		}
		next := &modelMessage{
			subject: call.To, payload: message.payload, place: len(m.messages), pushedAt: message.pushedAt, expiresAt: message.expiresAt,
			entity: rank{entity: message.entity}.publicEntity(), priority: message.priority, origin: message.origin,
			state: Ready, history: []string{"pushed"},
		}
		if m.retains(call.To) {
			next.entity = cmp.Or(next.entity, defaultEntity)
		}
		if message.state == Delayed {
			next.state, next.until, next.retry = Delayed, message.until, message.retry
		}
		if !call.Keep {
			next.first, next.asking, next.reason, next.history = cmp.Or(message.first, message), message.asking, message.reason, []string{"moved"}
			message.asking = message.asking && message.first == nil
			message.state, message.history = 0, append(message.history, "moved")
		}
		m.messages, moved = append(m.messages, next), append(moved, next)
	}
	return moved, ""
}
