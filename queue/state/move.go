package state

import (
	"cmp"
	"time"

	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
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

	// These are set for a task's, which pauses once it has moved stopAt in all.
	task   *MoveTask
	stopAt int64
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
	record, resumed := s.findKey(m.Key)
	if !resumed {
		record = keyRecord{fingerprint: m.Fingerprint, progress: progress{through: s.project.lastID()}}
	} else if !s.sameCall(record, m.Fingerprint) {
		return
	}
	at := &record.progress
	if s.result.Count = at.moved; at.next > at.through {
		return
	}
	from := s.queue(m.Subject)
	if !s.catchUp(from) || !s.catchUp(s.queue(m.To)) {
		return
	}
	if m.advance(s, from, at); at.next <= at.through {
		s.result.Next = at.next >> slotBits
	}
	s.result.Count = at.moved
	s.saveKey(m.Key, record)
}

// advance moves as many as the budget allows.
func (m *Move) advance(s *step, from *queue, at *progress) {
	first, _ := splitID(at.next)
	s.budget = moveBudget
	for _, number := range blocksOf(s.tx, from, s.entityOrNil(from, m.Entity), m.States&^Locked, first, moveBudget+1) {
		if number<<slotBits > at.through {
			break
		}
		if at.next = max(at.next, number<<slotBits); s.budget <= 0 || !m.moveBlock(s, from, s.block(number), at) {
			return
		}
	}
	at.next = at.through + 1
}

// moveBlock is false if it stops at a message, which is then the move's next.
func (m *Move) moveBlock(s *step, from *queue, b *block, at *progress) (whole bool) {
	if s.budget--; b.pushedAt < m.Since || m.Until != 0 && b.pushedAt > m.Until {
		return true
	}
	n, added, bytes := intake{step: s, request: b.request && !m.Keep}, map[string]int64{}, 0
	var contents body
	whole = true
	for i := 0; i < len(b.slots) && whole; i++ {
		if b.id(i) < at.next || b.slots[i].phase.state()&m.States&^Locked == 0 || reached(b.expiry(i), s.now) || m.Entity != "" && b.rank(i).entity != m.Entity {
			continue
		}
		if contents == nil {
			contents = s.body(b)
		}
		draft := m.draftOf(s, b, i, contents[i])
		bytes += draft.size()
		if whole = m.task == nil || at.moved < m.stopAt; whole {
			s.result.Refusal = m.checkDraft(s, b, &draft, contents[i].movedFrom, added, bytes)
		}
		if whole = whole && s.result.Refusal == nil; !whole {
			at.next = b.id(i)
		} else if n.drafts, at.moved = append(n.drafts, draft), at.moved+1; !m.Keep {
			s.moveOut(from, b, i, draft.Subject)
		}
	}
	if len(n.drafts) > 0 {
		if !m.Keep {
			s.save(from, b)
		}
		n.storeMoved()
	}
	s.budget -= 1 + 2*len(n.drafts)/messagesPerWork + min(len(b.ranks), len(n.drafts)) + len(contents)/messagesPerWork + bytes/pushedBytesPerWork
	return whole
}

// checkDraft says why a message cannot go, given what others of its block add to their queues, and the bytes of them all.
func (m *Move) checkDraft(s *step, b *block, draft *Draft, cameFrom string, added map[string]int64, bytes int) *problem.Refusal {
	if m.task != nil {
		if refusal := m.task.redirect(s, b, draft, cameFrom); refusal != nil {
			return refusal
		}
	}
	to := s.queue(draft.Subject)
	rules, depth := s.rules(to), to.in(AnyState&^Dead)+added[to.subject]
	added[to.subject]++
	refusal := s.checkDraft(draft, &rules)
	if refusal == nil && m.Keep {
		refusal = s.project.checkGrowth(int64(bytes))
	}
	if refusal == nil && rules.MaxMessages > 0 && depth >= rules.MaxMessages {
		if refusal = queueFull(to, depth, rules.MaxMessages, 1); m.task != nil && to.behind(s.now) {
			s.retryLater(to) // catching up may make room
		}
	}
	return refusal
}

// moveOut takes a message out of its queue, and leaves its asker waiting. The caller saves the block.
func (s *step) moveOut(q *queue, b *block, i int, to string) {
	s.keepPending(b)
	s.record(eventMoved, b, i, to)
	s.setSlot(q, b, i, slot{})
}

func (n *intake) storeMoved() {
	n.group()
	for _, a := range n.batches {
		n.boundPurge(a.queue)
	}
	n.store()
	n.result.Effects.Moved += len(n.drafts)
}

func (m *Move) draftOf(s *step, b *block, i int, content Content) Draft {
	slot, r := &b.slots[i], b.rank(i)
	past := &Past{ExpiresAt: b.expiry(i), pushedAt: b.pushedAt, retrying: slot.phase == retrying}
	draft := Draft{Subject: m.To, Content: content, Expiry: Never, Entity: r.publicEntity(), Priority: r.priority, Past: past, announceMode: announceNever}
	if b.underRetention { // An SQS retention period stays behind in its queue, and the new queue's default expiry applies.
		past.ExpiresAt = 0
		draft.Expiry = 0
	}
	if slot.phase.state() == Delayed {
		draft.Delay = time.Duration(slot.due-s.now) * time.Millisecond
	}
	if m.Keep {
		draft.firstID, draft.movedFrom = 0, ""
		return draft
	}
	draft.firstID, draft.movedFrom, past.movedFrom, past.Reason = cmp.Or(content.firstID, b.id(i)), m.Subject, m.Subject, slot.reason
	if slot.phase == delayed { // nobody has heard it yet
		draft.announceMode = b.announceMode
	}
	if b.request {
		past.firstRequestBlock = cmp.Or(b.firstRequestBlock, b.number)
	}
	return draft
}
