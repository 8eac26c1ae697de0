package state

import "github.com/busq/busq/log/pack"

// Cancelling a parent cancels everything below it, which may be millions of messages. The command marks the parent's family,
// and cancels as many children as its budget allows. If some are left, the family joins the project's line of families that
// are being cancelled, and ticks serve that line in turns.
//
// While the line is not empty, a child with a cancelled family above it counts as cancelled already. Whatever would hand it
// out, settle it, announce it, move it or redrive it checks for that first, and so do if_waiting=keep and every read. A tree
// of any size is therefore cancelled in one step, as far as callers can tell, except by the counts of its queues.

// cancelBudget is the work that a command may spend on the children of a parent that it cancels.
const cancelBudget = 48

// A cancellation is the part of a family that says how far cancelling its children has come.
type cancellation struct {
	begun bool
	// next is the first of the family's entries in tableChildren that is still to be cancelled, or zero if none is.
	next uint64
	// inLine means that the family is in tableCancelling.
	inLine bool
}

func (n *cancellation) Fields(c *pack.Codec) {
	pack.Bool(c, &n.begun)
	pack.Uint(c, &n.next)
	pack.Bool(c, &n.inLine)
}

// include makes sure that a new entry is cancelled too, if the family is. A parent below that expires makes such an entry.
func (n *cancellation) include(entry uint64) {
	if n.begun && (n.next == 0 || entry < n.next) {
		n.next = entry
	}
}

// A cancelLine is the part of a project's record that says which places of tableCancelling are in use. It is zero if none is.
type cancelLine struct {
	// first is the place of the family whose turn is next, and end is the place after the last family.
	first, end uint64
	// since is when the line began.
	since int64
}

func (l *cancelLine) Fields(c *pack.Codec) {
	pack.Uint(c, &l.first)
	pack.Uint(c, &l.end)
	pack.Int(c, &l.since)
}

func (l *cancelLine) empty() bool { return l.first == l.end }

// A familyNumber is the value of an entry of tableCancelling.
type familyNumber uint64

func (n *familyNumber) Fields(c *pack.Codec) { pack.Uint(c, n) }

// cancelFamily marks a family as cancelled. The work on its children begins when the command is over.
func (s *step) cancelFamily(number uint64) {
	if f := s.family(number); !f.cancellation.begun {
		f.cancellation = cancellation{begun: true, next: 1}
	}
}

// cancelTree begins the work below a parent that a call has just cancelled. A small tree is gone when the call is answered.
func (s *step) cancelTree() {
	s.budget = max(s.budget, cancelBudget)
	s.settleFamilies()
	s.result.Effects.TreeCancelled = s.followed && !s.project.cancelLine.empty()
}

// startCancelling cancels a family's children if that is due, and leaves those beyond the budget to ticks.
func (s *step) startCancelling(f *family) {
	if f.cancellation.next == 0 || f.cancellation.inLine {
		return
	}
	s.cancelChildren(f)
	if f.cancellation.next != 0 {
		s.joinCancelLine(f)
	}
}

func (s *step) joinCancelLine(f *family) {
	line := &s.project.cancelLine
	s.put(s.tx, s.scratchKey(tableCancelling).number(line.end), new(familyNumber(f.number)))
	line.end++
	line.since = earlier(line.since, s.now)
	f.cancellation.inLine = true
}

// continueCancelling gives the families in the line their turns, as far as the budget goes.
func (s *step) continueCancelling() {
	line := &s.project.cancelLine
	for !line.empty() && s.budget > 0 {
		var number familyNumber
		place := newKey(s.Project, tableCancelling).number(line.first)
		load(s.tx, place, &number)
		s.tx.Delete(place)
		line.first++
		f := s.family(uint64(number))
		f.cancellation.inLine = false
		s.budget = max(s.budget, 1) // Each turn makes progress.
		s.startCancelling(f)
		s.budget--
	}
	if line.empty() {
		*line = cancelLine{}
	}
}

// cancelChildren cancels a family's children as far as the budget goes. It stops early at a queue that is being purged.
func (s *step) cancelChildren(f *family) {
	next := &f.cancellation.next
	for f.entries > 0 {
		if s.budget <= 0 {
			return
		}
		s.budget--
		entries := childEntries(s.tx, f, *next, 1)
		if len(entries) == 0 {
			break
		}
		if entry := entries[0]; entry&familyBit != 0 {
			s.cancelFamily(entry &^ familyBit)
		} else if reachable := s.cancelListedBlock(entry); !reachable {
			return
		}
		*next = entries[0] + 1
	}
	*next = 0
}

// cancelListedBlock cancels the messages of a block. It returns false if their queue cannot be used yet.
func (s *step) cancelListedBlock(number uint64) (reachable bool) {
	q := s.queue(s.block(number).subject)
	s.sweepOnce(q)
	if q.removing() {
		return false
	}
	if b := s.block(number); b != nil {
		s.dropExpired(q, b)
		s.cancelBlock(q, b)
	}
	return true
}

func (s *step) cancelBlock(q *queue, b *block) {
	count := 0
	entities := len(s.touchedEntities)
	for i := range b.slots {
		if b.has(i) {
			s.cancel(q, b, i)
			count++
		}
	}
	if count > 0 {
		s.save(q, b)
	}
	s.budget -= count/messagesPerWork + len(s.touchedEntities) - entities
}

// isBelowCancelled reports whether a block's messages are waiting for their turn to be cancelled.
func (s *step) isBelowCancelled(b *block) bool {
	return b.parent != 0 && !s.project.cancelLine.empty() && hasCancelledAncestor(b, s.readFamily)
}

// endsAsCancelled reports whether the locked message in slot i ends when its lock does.
func (s *step) endsAsCancelled(b *block, i int) bool {
	return b.slots[i].cancelled || s.isBelowCancelled(b)
}

// dropIfCancelled removes the message in slot i ahead of its turn, if it counts as cancelled and is not locked.
func (s *step) dropIfCancelled(q *queue, b *block, i int) {
	if b.has(i) && b.slots[i].phase != locked && s.isBelowCancelled(b) {
		s.unattributed(func() { s.cancel(q, b, i) })
		s.save(q, b)
	}
}

func (v *View) isBelowCancelled(b *block) bool {
	return b.parent != 0 && !v.project().cancelLine.empty() && hasCancelledAncestor(b, v.family)
}

// countsAsCancelled reports whether the message in slot i is still stored only because its turn to be cancelled has not come.
func (v *View) countsAsCancelled(b *block, i int) bool {
	return b.slots[i].phase != locked && v.isBelowCancelled(b)
}

func hasCancelledAncestor(b *block, familyOf func(uint64) *family) bool {
	for number := b.parent; number != 0; {
		f := familyOf(number)
		if f.cancellation.begun {
			return true
		}
		number = f.above
	}
	return false
}
