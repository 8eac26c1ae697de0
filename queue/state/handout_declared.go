package state

import (
	"math"
	"time"

	"github.com/busq/busq/queue/state/stats"
)

// This file has what is special about an SQS receive, which is a hand-out that names its queue's declaration. Such a
// hand-out follows the declaration's redrive policy instead of the native policy's attempts and retry delays.

// deadLetterTarget returns the dead-letter queue to which a ready message must be moved, or nil if it may be handed out.
func (d *delivery) deadLetterTarget(b *block, i int) *queue {
	if d.declaration == nil || d.declaration.DeadLetterQueue == "" || int(b.slots[i].attempts) < d.declaration.MaxReceives {
		return nil
	}
	// A message that came from another queue is received here at least once. Otherwise two queues that are each other's
	// dead-letter queue would pass it back and forth.
	if b.provenanceBytes != 0 && !b.slots[i].declared {
		return nil
	}
	target := d.queue(d.declaration.DeadLetterQueue)
	if d.step.declaration(target).Version == 0 {
		return nil
	}
	return target
}

// deadLetter moves a message to a dead-letter queue, with its count of receives. The limits of that queue do not apply.
func (d *delivery) deadLetter(q *queue, b *block, i int, target *queue) {
	move := Move{Subject: q.subject, To: target.subject}
	draft := move.draftOf(d.step, b, i, d.body(b)[i])
	draft.Past.attempts = b.slots[i].attempts
	draft.Past.firstReceivedAt = b.slots[i].firstReceivedAt
	if d.declaration.Runs { // AWS restarts the retention period in a FIFO queue only.
		draft.Past.pushedAt = d.now
	}
	d.carryRetention(b, &draft)
	arrival := intake{step: d.step, drafts: []Draft{draft}, request: b.request}
	d.countMessages(q, stats.Died, 1)
	d.moveOut(q, b, i, target.subject)
	arrival.storeMoved()
}

// continueRun hands out up to count more messages of the entity whose first message has just been handed out, and returns
// how many it gave. Together they are a run. A run never passes a message that an earlier run still holds.
func (d *delivery) continueRun(q *queue, name string, count int) (given int) {
	e := d.entity(q, name)
	e.inRun = d.format3InForce()
	firstHeld := uint64(math.MaxUint64)
	if held := e.members[locked].front; len(held) > 1 { // The first is the one that has just been handed out.
		firstHeld = held[1].key
	}
	waiting := &e.members[ready]
	for given < count && waiting.size() > 0 && waiting.front[0].key < firstHeld {
		number, i := splitID(waiting.front[0].key)
		b := d.block(number)
		mustStay := reached(b.expiry(i), d.now) || d.isBelowCancelled(b) || d.deadLetterTarget(b, i) != nil
		if mustStay || d.bytes+answerBytes(b, i) > d.maxBytes {
			break
		}
		var contents body
		if d.wantResult {
			contents = d.body(b)
		}
		d.deliver(q, b, i, contents)
		d.save(q, b)
		given++
	}
	return given
}

// runResumes reports whether a message of a run has been given back while only later ones are still locked. It may then be
// handed out again without waiting for them.
func (e *entity) runResumes() bool {
	waiting := e.members[ready].front
	held := e.members[locked].front
	return e.inRun && e.members[retrying].size() == 0 && len(waiting) > 0 && len(held) > 0 && waiting[0].key < held[0].key
}

// headRank returns the rank under which the entity's head stands in its queue's ready set.
func (e *entity) headRank() rank {
	r := e.head.rank()
	if e.headPlace != 0 {
		r.headStart = e.head.key - e.headPlace // This wraps round, and so does the subtraction that gives the place back.
	}
	return r
}

// placeHead puts a FIFO group whose message has just come back behind all the messages that are stored, so that one
// failing group cannot starve the others. Any other head keeps the place that its age gives it.
func (s *step) placeHead(e *entity) {
	e.headPlace = 0
	if e.runReturned {
		s.project.lastBlock++ // No block gets this number, so no message has the same place.
		e.headPlace = s.project.lastBlock << slotBits
	}
}

// delayOfGroup returns how long a message that is sent to a FIFO group must wait so as not to overtake the group's last
// delayed message, which may have been sent under a longer DelaySeconds.
func (s *step) delayOfGroup(q *queue, name string) time.Duration {
	if q.messages[delayed] == 0 {
		return 0
	}
	e := s.entity(q, name)
	if e.members[delayed].size() == 0 {
		return 0
	}
	number, i := splitID(e.members[delayed].last(s.tx, e.keys(delayed)))
	b := s.block(number)
	if !b.underRetention && !s.sentInFormat2(s.declaration(q), b) { // A native push holds nothing up by its delay.
		return 0
	}
	return time.Duration(max(b.slots[i].due-s.now, 1)) * time.Millisecond
}

// repeatReceive answers an SQS receive whose key has been used, with the messages that the first receive still holds, and
// starts their visibility timeout again. It returns false if there are none, or if the key is too old for SQS. The
// receive must then be served as a new one.
func (d *delivery) repeatReceive(first keyRecord) (answered bool) {
	if d.now >= after(first.at, dedupWindow) {
		return false
	}
	receipts := make([]Receipt, len(first.ids))
	for i, id := range first.ids {
		receipts[i] = Receipt{id: id, serial: first.serial}
	}
	claims, caughtUp := d.claim(receipts, nil)
	if !caughtUp {
		return true
	}
	d.settle(claims, func(c claim) {
		held := c.block.slots[c.slot]
		if held.phase != locked || held.due <= d.now {
			return
		}
		held.leaseFor(d.now, d.lease)
		d.setSlot(c.queue, c.block, c.slot, held)
		d.record(eventExtended, c.block, c.slot, "")
		d.result.Repeated = true
		if d.wantResult {
			d.answer(c.block, c.slot, d.body(c.block))
		}
	})
	return d.result.Repeated
}
