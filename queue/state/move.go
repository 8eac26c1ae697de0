package state

import (
	"cmp"
	"time"

	"github.com/busq/busq/log/pack"
)

// moveBudget is the work of one Move, in the units of an Estimate.
const moveBudget = 192

// Move takes the next of a queue's messages to another queue, or copies them there. How far it has come is kept
// under its Key, so it is proposed until it gives no Next. It gives the Count of all that were moved under that key,
// even beside a refusal.
type Move struct {
	Subject, To string
	// Locked messages stay, whatever States says.
	States State
	// Entity, Since and Until confine it, unless they are zero. The times are of the push, and include both ends.
	Entity       string
	Since, Until int64
	// Keep leaves the messages where they are, and makes plain copies.
	Keep bool
	// Key is hashed, and Fingerprint sums up the call.
	Key         []byte
	Fingerprint uint64
}

// A progress is how far a move has come: the number of its next message, and the last that was there when it began.
type progress struct {
	next, through uint64
	moved         int64
}

func (*Move) kind() commandKind { return kindMove }

// Fields lists the fields in the log.
func (m *Move) Fields(c *pack.Codec) {
	if c.Since(2, true) {
		pack.String(c, &m.Subject)
		pack.String(c, &m.To)
		pack.Uint(c, &m.States)
		pack.String(c, &m.Entity)
		pack.Int(c, &m.Since)
		pack.Int(c, &m.Until)
		pack.Bool(c, &m.Keep)
		pack.Bytes(c, &m.Key)
		pack.Uint(c, &m.Fingerprint)
	}
}

func (m *Move) apply(s *step) {
	record, resumed := s.recall(m.Key)
	if !resumed {
		record = keyRecord{fingerprint: m.Fingerprint, progress: progress{through: s.project.lastID()}}
	} else if !s.sameCall(record, m.Fingerprint) {
		return
	}
	at := &record.progress
	if s.result.Count = at.moved; at.next > at.through {
		return
	}
	from, to := s.queue(m.Subject), s.queue(m.To)
	if !s.catchUp(from) || !s.catchUp(to) {
		return
	}
	first, _ := splitID(at.next)
	numbers := blocksOf(s.tx, from, s.entityOrNil(from, m.Entity), m.States&^Locked, first, moveBudget+1)
	end := at.through + 1
	s.budget = moveBudget
	for _, number := range numbers {
		if number<<slotBits > at.through {
			break
		}
		if at.next = max(at.next, number<<slotBits); s.budget <= 0 || !m.moveBlock(s, from, to, s.block(number), at) {
			end = at.next
			break
		}
	}
	if at.next = end; end <= at.through {
		s.result.Next = end >> slotBits
	}
	s.result.Count = at.moved
	s.remember(m.Key, record)
}

// moveBlock is false if it comes to a message that cannot go, which is then the move's next.
func (m *Move) moveBlock(s *step, from, to *queue, b *block, at *progress) bool {
	if s.budget--; b.pushedAt < m.Since || m.Until != 0 && b.pushedAt > m.Until {
		return true
	}
	n := intake{step: s, request: b.request && !m.Keep}
	rules, held, bytes := s.rules(to), to.in(AnyState&^Dead), 0
	var contents body
	for i := range b.slots {
		if b.id(i) < at.next || b.slots[i].phase.state()&m.States&^Locked == 0 || reached(b.expiry(i), s.now) || m.Entity != "" && b.rank(i).entity != m.Entity {
			continue
		}
		if contents == nil {
			contents = s.body(b)
		}
		draft := m.draftOf(s, b, i, contents[i])
		refusal := s.vet(&draft, &rules)
		if bytes += draft.size(); refusal == nil && m.Keep {
			refusal = s.project.vetGrowth(int64(bytes))
		}
		if held++; refusal == nil && rules.MaxMessages > 0 && held > rules.MaxMessages {
			refusal = queueFull(to, held-1, rules.MaxMessages, 1)
		}
		if s.result.Refusal = refusal; refusal != nil {
			at.next = b.id(i)
			break
		}
		if n.drafts = append(n.drafts, draft); !m.Keep {
			s.forward(b)
			s.record(eventMoved, b, i, m.To)
			s.move(from, b, i, slot{})
		}
	}
	if len(n.drafts) > 0 {
		if !m.Keep {
			s.save(from, b)
		}
		n.group()
		n.store()
		at.moved, s.result.Effects.Moved = at.moved+int64(len(n.drafts)), s.result.Effects.Moved+len(n.drafts)
	}
	s.budget -= 1 + 2*len(n.drafts)/messagesPerWork + min(len(b.ranks), len(n.drafts)) + len(contents)/messagesPerWork + bytes/pushedBytesPerWork
	return s.result.Refusal == nil
}

func (m *Move) draftOf(s *step, b *block, i int, content Content) Draft {
	slot, r := &b.slots[i], b.rank(i)
	past := &Past{ExpiresAt: b.expiry(i), pushedAt: b.pushedAt, retrying: slot.phase == retrying}
	draft := Draft{Subject: m.To, Content: content, Expiry: Never, Entity: r.shownEntity(), Priority: r.priority, Past: past, voice: silent}
	if slot.phase.state() == Delayed {
		draft.Delay = time.Duration(slot.due-s.now) * time.Millisecond
	}
	if m.Keep {
		draft.firstID = 0
		return draft
	}
	draft.firstID, past.movedFrom, past.Reason = cmp.Or(content.firstID, b.id(i)), m.Subject, slot.reason
	if slot.phase == delayed { // nobody has heard it yet
		draft.voice = b.voice
	}
	if b.request {
		past.askedAs = cmp.Or(b.askedAs, b.number)
	}
	return draft
}
