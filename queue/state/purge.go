package state

import (
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
)

// Purge deletes a queue's messages in some states, and gives their Count. What
// does not fit its budget is deleted before the queue does anything else.
type Purge struct {
	Subject string
	States  State
	// Entity, if set, confines it to the messages of that one.
	Entity string `format:"2"`
}

func (*Purge) kind() commandKind { return kindPurge }

// Fields lists the fields in the log.
func (p *Purge) Fields(c *pack.Codec) {
	pack.String(c, &p.Subject)
	pack.Uint(c, &p.States)
	if c.Since(2, p.Entity != "") {
		pack.String(c, &p.Entity)
	}
}

func (p *Purge) apply(s *step) {
	q := s.queue(p.Subject)
	if !s.catchUp(q) {
		return
	}
	if p.Entity != "" {
		e := s.entity(q, p.Entity)
		s.result.Count = e.in(p.States)
		s.clear(q, e, p.States, eventPurged)
		return
	}
	if p.States&Ready != 0 {
		s.forgetDuplicates(q)
	}
	if s.result.Count = q.in(p.States); s.result.Count == 0 {
		return
	}
	q.purging = p.States
	q.purgeEvent = s.writeEvent(&event{kind: eventPurged, subject: q.subject})
	if s.continuePurge(q); q.purging != 0 {
		q.due = earlier(q.due, s.now) // ticks finish it if no call does
	}
}

func (s *step) continuePurge(q *queue) {
	for _, state := range eachIndex {
		for q.purging&state.public() != 0 && q.indexed(state) > 0 {
			if s.budget <= 0 {
				return
			}
			b := s.oldest(q, state)
			if q.purgeThrough != 0 && b.number > q.purgeThrough {
				break // at no cost, or a small budget would never reach the later states
			}
			s.budget--
			var purged slotSet
			for i := range b.slots {
				if b.slots[i].phase.state()&q.purging != 0 {
					purged.add(i)
					s.discard(q, b, i, eventPurged)
				}
			}
			s.writeHistoryIndex(q.purgeEvent, b.number, purged)
			s.save(q, b)
		}
	}
	q.purging, q.purgeEvent, q.purgeThrough = 0, 0, 0
}

// Remove deletes one message by its id.
type Remove struct {
	Subject, ID string
	// Force deletes it even if it is locked.
	Force bool
}

func (*Remove) kind() commandKind { return kindRemove }

// Fields lists the fields in the log.
func (r *Remove) Fields(c *pack.Codec) {
	pack.String(c, &r.Subject)
	pack.String(c, &r.ID)
	pack.Bool(c, &r.Force)
}

func (r *Remove) apply(s *step) {
	q := s.queue(r.Subject)
	if !s.canServe(q) {
		return
	}
	switch b, i := s.find(q, r.ID); {
	case b == nil:
		s.result.Refusal = noSuchMessage(r.Subject)
	case b.slots[i].phase == locked && !r.Force:
		s.refuse(problem.CodeLocked, "the message is locked; delete it with its receipt, or add force=true")
	default:
		s.finish(q, b, i, eventDeleted)
		s.save(q, b)
	}
}

// find returns the block and slot of an id in a queue, or no block.
func (s *step) find(q *queue, text string) (*block, int) {
	if id, ok := s.project.parseID(text); ok {
		number, i := splitID(id)
		if b := s.block(number); b.has(i) && b.subject == q.subject {
			if s.dropExpired(q, b); b.has(i) {
				return b, i
			}
		}
	}
	return nil, 0
}

func noSuchMessage(subject string) *problem.Refusal {
	return &problem.Refusal{Code: problem.CodeNotFound, Detail: "queue \"" + subject + "\" holds no message with that id; its history may tell what became of it"}
}
