package state

import (
	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
)

// Priorities is the number of priorities. They start at zero, and the highest is handed out first.
const Priorities = 10

// PriorityCounts counts messages by priority.
type PriorityCounts [Priorities]int

// Total returns the number of messages of all priorities.
func (l *PriorityCounts) Total() (total int) {
	for _, count := range l {
		total += count
	}
	return total
}

// Top returns the highest priority that has a message, or zero.
func (l *PriorityCounts) Top() int {
	top := Priorities - 1
	for top > 0 && l[top] == 0 {
		top--
	}
	return top
}

// A rank is a message's entity and priority, which together with its age decide when it is handed out.
//
// A block has ranks only if one of its messages has an entity or a priority. The ready messages of such a block are found
// through the queue's ready sets. Those of other blocks are simply handed out in order of age.
type rank struct {
	entity string
	// origin, unless it is empty, names the origin group that lists the message as well as its entity.
	origin   string
	priority uint8
	// headStart is subtracted from the message's number to give its place in a ready set. It is not zero if the message
	// took the place of an older one that it replaced.
	headStart uint64
}

func (r *rank) Fields(c *pack.Codec) {
	pack.String(c, &r.entity)
	pack.Uint(c, &r.priority)
	pack.Uint(c, &r.headStart)
	if c.Since(3, r.origin != "") {
		pack.String(c, &r.origin)
	}
}

// publicEntity returns the entity's name as callers see it.
func (r rank) publicEntity() string {
	if r.entity == defaultEntity {
		return ""
	}
	return r.entity
}

// rank returns the rank of the message in slot i, which is zero in a block without ranks.
func (b *block) rank(i int) rank {
	if b.ranks == nil {
		return rank{}
	}
	return b.ranks[i]
}

// readySets hold, by priority, a queue's eligible messages: those with ranks that are ready and that no other message of
// their entity holds up. A member's key is the message's place in the order, and its value is the message's head start.
type readySets [Priorities]orderedSet

func (l *readySets) Fields(c *pack.Codec) {
	for i := range l {
		l[i].Fields(c)
	}
}

// readySets returns a queue's ready sets, and loads them on first use.
func (s *step) readySets(q *queue) *readySets {
	if q.readySets == nil {
		q.readySets = new(readySets)
		if q.eligible.Total() > 0 {
			load(s.tx, newKey(q.project, tableReadySets).text(q.subject), q.readySets)
		}
		s.queues.put(q.queueName, q) // so that the cache counts its greater weight
	}
	return q.readySets
}

func (s *step) readySetKeys(q *queue, priority uint8) setKeys {
	return func() key { return s.scratchKey(tableReadySetMember).name(q.subject).tag(priority) }
}

func (s *step) addEligible(q *queue, id uint64, r rank) {
	s.readySets(q)[r.priority].add(s.tx, s.readySetKeys(q, r.priority), member{key: id - r.headStart, value: r.headStart})
	q.eligible[r.priority]++
	q.readySetsChanged = true
}

func (s *step) removeEligible(q *queue, id uint64, r rank) {
	s.readySets(q)[r.priority].remove(s.tx, s.readySetKeys(q, r.priority), id-r.headStart)
	q.eligible[r.priority]--
	q.readySetsChanged = true
}

// firstEligible returns the place and the number of the first eligible message with a priority from lowest to highest.
// It returns zeros if there is none.
func (s *step) firstEligible(q *queue, lowest, highest int) (sortKey, id uint64) {
	for priority := lowest; priority <= highest; priority++ {
		if q.eligible[priority] == 0 {
			continue
		}
		if first := s.readySets(q)[priority].front[0]; sortKey == 0 || first.key < sortKey {
			sortKey = first.key
			id = first.key + first.value
		}
	}
	return sortKey, id
}

// rerank updates the ready sets, or the entity, when a message with a rank changes phase.
func (s *step) rerank(q *queue, b *block, i int, from, to phase) {
	if from == ready {
		q.ranked--
	} else if to == ready {
		q.ranked++
	}
	switch r := b.ranks[i]; {
	case r.entity != "":
		s.moveInEntity(q, b, i, from, to)
	case from == ready:
		s.removeEligible(q, b.id(i), r)
	case to == ready:
		s.addEligible(q, b.id(i), r)
	}
}

// writeReadySets stores a queue's ready sets, or deletes their record if they are empty.
func (m *Machine) writeReadySets(tx *log.Tx, q *queue) {
	at := tableKeyIn(m.key[:0], q.project, tableReadySets).text(q.subject)
	q.readySetsChanged = false
	if q.eligible.Total() > 0 {
		m.put(tx, at, q.readySets)
	} else if q.written.eligible.Total() > 0 {
		tx.Delete(at)
	}
}
