package state

import (
	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
)

// Priorities is how many there are. The highest goes first.
const Priorities = 10

// Levels counts messages by priority.
type Levels [Priorities]int

// Total sums them.
func (l *Levels) Total() (total int) {
	for _, count := range l {
		total += count
	}
	return total
}

// Top returns the highest priority that has any, or zero.
func (l *Levels) Top() int {
	top := Priorities - 1
	for top > 0 && l[top] == 0 {
		top--
	}
	return top
}

// A rank is what decides a message's turn, other than its age. Only a block in which some message has an entity or a
// priority has ranks. Its ready messages are handed out from the queue's lines, and other blocks' in order of age.
type rank struct {
	entity   string
	priority uint8
	// lead is how far its place in line is ahead of its number, because it replaced an older message.
	lead uint64
}

func (r *rank) Fields(c *pack.Codec) {
	pack.String(c, &r.entity)
	pack.Uint(c, &r.priority)
	pack.Uint(c, &r.lead)
}

func (r rank) shownEntity() string {
	if r.entity == soleEntity {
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

// lines are a queue's ranked messages that could go now, by priority. A member's key is its place, and its value its lead.
type lines [Priorities]orderedSet

func (l *lines) Fields(c *pack.Codec) {
	for i := range l {
		l[i].Fields(c)
	}
}

func (s *step) lines(q *queue) *lines {
	if q.lines == nil {
		if q.lines = new(lines); q.inLine.Total() > 0 {
			load(s.tx, newKey(q.project, tableLines).text(q.subject), q.lines)
		}
		s.queues.put(q.queueName, q) // it weighs more now
	}
	return q.lines
}

func (s *step) lineKeys(q *queue, priority uint8) setKeys {
	return func() key { return s.scratchKey(tableLineMember).name(q.subject).tag(priority) }
}

func (s *step) joinLine(q *queue, id uint64, r rank) {
	s.lines(q)[r.priority].add(s.tx, s.lineKeys(q, r.priority), member{id - r.lead, r.lead})
	q.inLine[r.priority]++
	q.linesChanged = true
}

func (s *step) leaveLine(q *queue, id uint64, r rank) {
	s.lines(q)[r.priority].remove(s.tx, s.lineKeys(q, r.priority), id-r.lead)
	q.inLine[r.priority]--
	q.linesChanged = true
}

// firstInLine returns the place and the number of the next ranked message of some priorities, or zeros.
func (s *step) firstInLine(q *queue, lowest, highest int) (place, id uint64) {
	for priority := lowest; priority <= highest; priority++ {
		if q.inLine[priority] == 0 {
			continue
		}
		if first := s.lines(q)[priority].front[0]; place == 0 || first.key < place {
			place, id = first.key, first.key+first.value
		}
	}
	return place, id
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
		s.leaveLine(q, b.id(i), r)
	case to == ready:
		s.joinLine(q, b.id(i), r)
	}
}

func (m *Machine) writeLines(tx *log.Tx, q *queue) {
	at := tableKeyIn(m.key[:0], q.project, tableLines).text(q.subject)
	if q.linesChanged = false; q.inLine.Total() > 0 {
		m.put(tx, at, q.lines)
	} else if q.written.inLine.Total() > 0 {
		tx.Delete(at)
	}
}
