package state

import (
	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
)

// Priorities is how many there are. The highest goes first.
const Priorities = 10

// PriorityCounts counts messages by priority.
type PriorityCounts [Priorities]int

// Total sums them.
func (l *PriorityCounts) Total() (total int) {
	for _, count := range l {
		total += count
	}
	return total
}

// Top returns the highest priority that has any, or zero.
func (l *PriorityCounts) Top() int {
	top := Priorities - 1
	for top > 0 && l[top] == 0 {
		top--
	}
	return top
}

// A rank is what decides a message's turn, other than its age. Only a block in which some message has an entity or a
// priority has ranks. Its ready messages are handed out from the queue's ready sets, and other blocks' in order of age.
type rank struct {
	entity   string
	priority uint8
	// headStart is how far its place in a ready set is ahead of its number, because it replaced an older message.
	headStart uint64
}

func (r *rank) Fields(c *pack.Codec) {
	pack.String(c, &r.entity)
	pack.Uint(c, &r.priority)
	pack.Uint(c, &r.headStart)
}

func (r rank) publicEntity() string {
	if r.entity == defaultEntity {
		return ""
	}
	return r.entity
}

func (b *block) rank(i int) rank {
	if b.ranks == nil {
		return rank{}
	}
	return b.ranks[i]
}

// readySets are a queue's ranked messages that could go now, by priority. A member's key is its place, and its value its head start.
type readySets [Priorities]orderedSet

func (l *readySets) Fields(c *pack.Codec) {
	for i := range l {
		l[i].Fields(c)
	}
}

func (s *step) readySets(q *queue) *readySets {
	if q.readySets == nil {
		if q.readySets = new(readySets); q.eligible.Total() > 0 {
			load(s.tx, newKey(q.project, tableReadySets).text(q.subject), q.readySets)
		}
		s.queues.put(q.queueName, q) // it weighs more now
	}
	return q.readySets
}

func (s *step) readySetKeys(q *queue, priority uint8) setKeys {
	return func() key { return s.scratchKey(tableReadySetMember).name(q.subject).tag(priority) }
}

func (s *step) addEligible(q *queue, id uint64, r rank) {
	s.readySets(q)[r.priority].add(s.tx, s.readySetKeys(q, r.priority), member{id - r.headStart, r.headStart})
	q.eligible[r.priority]++
	q.readySetsChanged = true
}

func (s *step) removeEligible(q *queue, id uint64, r rank) {
	s.readySets(q)[r.priority].remove(s.tx, s.readySetKeys(q, r.priority), id-r.headStart)
	q.eligible[r.priority]--
	q.readySetsChanged = true
}

// firstEligible returns the place and the number of the next ranked message of some priorities, or zeros.
func (s *step) firstEligible(q *queue, lowest, highest int) (sortKey, id uint64) {
	for priority := lowest; priority <= highest; priority++ {
		if q.eligible[priority] == 0 {
			continue
		}
		if first := s.readySets(q)[priority].front[0]; sortKey == 0 || first.key < sortKey {
			sortKey, id = first.key, first.key+first.value
		}
	}
	return sortKey, id
}

// rerank follows a ranked message from one phase to another.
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

func (m *Machine) writeReadySets(tx *log.Tx, q *queue) {
	at := tableKeyIn(m.key[:0], q.project, tableReadySets).text(q.subject)
	if q.readySetsChanged = false; q.eligible.Total() > 0 {
		m.put(tx, at, q.readySets)
	} else if q.written.eligible.Total() > 0 {
		tx.Delete(at)
	}
}
