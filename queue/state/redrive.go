package state

import (
	"github.com/busq/busq/log/pack"
)

// Redrive makes dead messages ready, with their attempts reset. Its result has their Count, and as Expired the number
// that it left dead because they are past their expiry.
//
// Without IDs it goes through the queue's dead messages as far as its budget allows, and its result's Next is the From
// with which to go on.
type Redrive struct {
	Subject string
	IDs     []string
	// Expired also revives messages that are past their expiry, and clears that expiry.
	Expired bool
	// From is the number of the first block to look at.
	From uint64
	// Entity, unless it is empty, chooses only the messages of that entity.
	Entity string `format:"2"`
	Filter Filter `format:"3"`
}

func (*Redrive) kind() commandKind { return kindRedrive }

// Fields lists the fields in the log.
func (r *Redrive) Fields(c *pack.Codec) {
	pack.String(c, &r.Subject)
	pack.List(c, &r.IDs, pack.String)
	pack.Bool(c, &r.Expired)
	pack.Uint(c, &r.From)
	if c.Since(2, r.Entity != "") {
		pack.String(c, &r.Entity)
	}
	if c.Since(3, r.Filter.narrows()) {
		r.Filter.Fields(c)
	}
}

func (r *Redrive) apply(s *step) {
	q := s.queue(r.Subject)
	if !s.catchUp(q) {
		return
	}
	filter, valid := s.matcherOf(r.Filter)
	if !valid {
		return
	}
	if r.IDs != nil {
		r.reviveNamed(s, q, filter)
	} else {
		r.reviveAll(s, q, filter)
	}
}

func (r *Redrive) reviveNamed(s *step, q *queue, filter matcher) {
	seen := make(map[string]bool, len(r.IDs))
	for _, id := range r.IDs {
		b, i := s.find(q, id)
		if b != nil && !seen[id] {
			r.revive(s, q, b, i, filter)
			s.save(q, b)
		}
		seen[id] = true
	}
}

func (r *Redrive) reviveAll(s *step, q *queue, filter matcher) {
	s.budget = stepBudget
	for _, number := range blocksOf(s.tx, q, s.entityOrNil(q, r.Entity), Dead, r.From, stepBudget+1) {
		if s.budget <= 0 {
			s.result.Next = number
			return
		}
		b := s.block(number)
		entities := len(s.touchedEntities)
		for i := range b.slots {
			r.revive(s, q, b, i, filter)
		}
		s.save(q, b)
		s.budget--
		s.chargeRanks(b, len(b.slots), entities)
	}
}

// revive makes the message in slot i ready, if it is dead and the redrive chooses it. The caller must save the block.
func (r *Redrive) revive(s *step, q *queue, b *block, i int, filter matcher) {
	was := b.slots[i]
	if !b.chosen(i, Dead, r.Entity) || !filter.matches(b, i) || s.isBelowCancelled(b) {
		return
	}
	expired := reached(b.expiry(i), s.now)
	if expired && !r.Expired {
		s.result.Expired++
		return
	}
	next := slot{phase: ready, noExpiry: was.noExpiry || expired, progressBytes: was.progressBytes}
	if s.format3InForce() {
		next.beenDead = true
		s.reopenRequest(b)
	} else {
		next.reason = was.reason
	}
	s.setSlot(q, b, i, next)
	s.record(eventRedriven, b, i, "")
	s.result.Count++
}
