package state

import (
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/pack"
)

// Cancel stops a message, in whichever queue it is. Its result has the message's Status afterwards. That is nil if the
// message was not stored, or if the caller may not know of it.
type Cancel struct {
	ID string
	// Send and Receive confine the caller, who must be allowed to do one of the two on the message's queue.
	Send, Receive subject.Limit
}

func (*Cancel) kind() commandKind { return kindCancel }

// Fields lists the fields in the log.
func (t *Cancel) Fields(c *pack.Codec) {
	if c.Since(3, true) {
		pack.String(c, &t.ID)
		limitField(c, &t.Send)
		limitField(c, &t.Receive)
	}
}

func (t *Cancel) apply(s *step) {
	id, known := s.project.parseID(t.ID)
	if !known {
		return
	}
	number, i := splitID(id)
	b := s.block(number)
	if b == nil && s.project.fanOut.queuesLeft > 0 { // The id may be that of a copy which is still to be stored.
		s.result.Again = true
		s.result.Behind = PendingCopies
		return
	}
	if !b.has(i) || !mayFollow(b.subject, t.Send, t.Receive) {
		return
	}
	q := s.queue(b.subject)
	if !s.canServe(q) {
		return
	}
	if b.has(i) {
		s.dropExpiredIn(q, b, i, i+1)
	}
	if !b.has(i) { // Catching up has ended it.
		return
	}
	final := s.finalStateOf(b, i)
	s.cancel(q, b, i)
	s.save(q, b)
	if b.family != 0 {
		s.cancelTree()
	}
	status := final.status(EndCancelled.String())
	if b.has(i) {
		status = final.storedStatus(&b.slots[i])
	}
	s.result.Status = new(status.withCursor())
}

// cancel removes a message, unless it is locked. A locked one is only marked, so that it keeps its entity and its place
// under max_locked while its worker stops. It ends when its lock does; see requeue. The caller must save the block.
func (s *step) cancel(q *queue, b *block, i int) {
	if b.family != 0 {
		s.cancelFamily(b.family)
	}
	next := b.slots[i]
	switch {
	case next.phase == dead:
		s.reopenRequest(b) // The asker of a dead request has been told that it died, and must now be told this.
		s.finish(q, b, i, eventCancelled)
	case next.phase != locked:
		s.finish(q, b, i, eventCancelled)
	case !next.cancelled:
		next.cancelled = true
		s.setSlot(q, b, i, next)
		s.record(eventCancelling, b, i, "")
	}
}
