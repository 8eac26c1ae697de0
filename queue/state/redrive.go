package state

import (
	"slices"

	"github.com/busq/busq/log/pack"
)

// Redrive makes dead messages ready, with no attempts, and gives their Count,
// and as Expired how many it left dead because they are past their expiry.
// Without IDs it goes through the queue's dead from block From, as far as its
// budget goes, and gives the block to go on from as Next.
type Redrive struct {
	Subject string
	IDs     []string
	// Expired also revives messages past their expiry, and clears it.
	Expired bool
	From    uint64
	// Entity, if set, confines it to the messages of that one.
	Entity string `format:"2"`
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
}

func (r *Redrive) apply(s *step) {
	q := s.queue(r.Subject)
	if !s.catchUp(q) {
		return
	}
	if r.IDs != nil {
		for n, id := range r.IDs {
			if b, i := s.find(q, id); b != nil && !slices.Contains(r.IDs[:n], id) {
				r.revive(s, q, b, i)
				s.save(q, b)
			}
		}
		return
	}
	numbers := blocksOf(s.tx, q, s.entityOrNil(q, r.Entity), Dead, r.From, stepBudget+1)
	if len(numbers) > stepBudget {
		numbers, s.result.Next = numbers[:stepBudget], numbers[stepBudget]
	}
	for _, number := range numbers {
		b := s.block(number)
		for i := range b.slots {
			r.revive(s, q, b, i)
		}
		s.save(q, b)
	}
}

func (r *Redrive) revive(s *step, q *queue, b *block, i int) {
	was, expired := b.slots[i], reached(b.expiry(i), s.now)
	if was.phase != dead || r.Entity != "" && b.rank(i).entity != r.Entity {
		return
	}
	if expired && !r.Expired {
		s.result.Expired++
		return
	}
	s.setSlot(q, b, i, slot{phase: ready, noExpiry: was.noExpiry || expired, reason: was.reason})
	s.record(eventRedriven, b, i, "")
	s.result.Count++
}
