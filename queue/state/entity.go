package state

import (
	"encoding/binary"
	"slices"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
)

// An entity is the messages of one queue that are about one thing. Only its head, the oldest that is ready, is
// in the queue's ready sets, and only while none of them is locked or waits for a retry. One with no messages has no record.
type entity struct {
	entityName
	// members has its messages by phase. A member's key is its number, and its value the rest of its rank.
	members [phases]orderedSet
	// unlockedBytes is what replacing would free.
	unlockedBytes int64
	// head is the member that is in a ready set, or zero.
	head member
	// Messages up to replacedThrough have been replaced, so those that are locked never come back.
	replacedThrough uint64
	// clearing is the states whose messages, up to clearThrough, are counted as gone and are still being removed.
	clearing     State
	clearThrough uint64
	clearedAs    eventType
	// inRun means that its locked messages were received from an SQS FIFO queue. runReturned means that one of those
	// has become ready again during this command.
	inRun, runReturned bool
	// headPlace, unless it is zero, is the head's place in the ready set, which is then later than its age would make it.
	headPlace uint64

	queue                    *queue // while it is touched
	changed, stored, touched bool
}

type entityName struct {
	queueName
	name string
}

func (n entityName) key(prefix key) key {
	return key(binary.BigEndian.AppendUint16(prefix.name(n.subject), uint16(len(n.name)))).text(n.name)
}

func (e *entity) Fields(c *pack.Codec) {
	for p := ready; p < phases; p++ {
		e.members[p].Fields(c)
	}
	pack.Int(c, &e.unlockedBytes)
	pack.Uint(c, &e.head.key)
	pack.Uint(c, &e.head.value)
	pack.Uint(c, &e.replacedThrough)
	if pack.Uint(c, &e.clearing); e.clearing != 0 {
		pack.Uint(c, &e.clearThrough)
		pack.Uint(c, &e.clearedAs)
	}
	if c.Since(3, e.inRun || e.headPlace != 0) {
		pack.Bool(c, &e.inRun)
		pack.Uint(c, &e.headPlace)
	}
}

func (e *entity) weight() int { return 600 + len(e.name) + 16*cap(e.members[ready].front) }

// priorityBits is the part of a member's value that holds its priority.
const priorityBits = 4

func (m member) rank() rank {
	return rank{priority: uint8(m.value % (1 << priorityBits)), headStart: m.value >> priorityBits}
}

// in counts the entity's messages in some states.
func (e *entity) in(states State) (count int64) {
	for p := ready; p < phases; p++ {
		if p.state()&states != 0 {
			count += e.members[p].size()
		}
	}
	return count
}

func (e *entity) busy() bool { return e.members[locked].size()+e.members[retrying].size() > 0 }

func (e *entity) keys(p phase) setKeys {
	return func() key { return e.key(newKey(e.project, tableEntityMember)).tag(byte(p)) }
}

func loadEntity(stored log.Reader, name entityName) *entity {
	e := &entity{entityName: name}
	e.stored = load(stored, name.key(newKey(name.project, tableEntity)), e)
	return e
}

// entity returns an entity for this step to change.
func (s *step) entity(q *queue, name string) *entity {
	e, cached := s.entities.get(entityName{q.queueName, name})
	if !cached {
		e = loadEntity(s.tx, entityName{q.queueName, name})
		s.entities.put(e.entityName, e)
	}
	if !e.touched {
		e.touched, e.queue, s.touchedEntities = true, q, append(s.touchedEntities, e)
	}
	if !e.changed {
		e.changed, s.changedEntities = true, append(s.changedEntities, e)
	}
	return e
}

// moveInEntity takes the head out of its ready set at once if it may no longer go. The next joins in advanceHeads, so that
// one hand-out never gets two of an entity's messages.
func (s *step) moveInEntity(q *queue, b *block, i int, from, to phase) {
	id, r := b.id(i), b.ranks[i]
	e := s.entity(q, r.entity)
	if from != gone && from != locked {
		e.unlockedBytes -= int64(b.sizes[i])
	}
	if to != gone && to != locked {
		e.unlockedBytes += int64(b.sizes[i])
	}
	if from != gone {
		e.members[from].remove(s.tx, e.keys(from), id)
	}
	if to != gone {
		e.members[to].add(s.tx, e.keys(to), member{id, r.headStart<<priorityBits | uint64(r.priority)})
	}
	if e.inRun && from == locked && to == ready {
		e.runReturned = true
	}
	if e.head.key != 0 && e.head != e.next() {
		s.removeEligible(q, e.head.key, e.headRank())
		e.head = member{}
		e.headPlace = 0
	}
}

// next returns the member that could go now, or zero.
func (e *entity) next() member {
	if e.busy() && !e.runResumes() || e.members[ready].size() == 0 {
		return member{}
	}
	return e.members[ready].front[0]
}

func (s *step) advanceHeads() {
	s.touchedEntities = drain(s.touchedEntities, func(e *entity) {
		if next := e.next(); next != e.head {
			e.head = next
			s.placeHead(e)
			s.addEligible(e.queue, next.key, e.headRank())
		}
		e.runReturned = false
		if e.touched, e.queue = false, nil; e.members[locked].size() == 0 {
			e.replacedThrough = 0
			e.inRun = false
		}
	})
}

func (m *Machine) writeEntity(tx *log.Tx, e *entity) {
	at := e.key(tableKeyIn(m.key[:0], e.project, tableEntity))
	hasMessages := e.in(AnyState) > 0
	if hasMessages {
		m.put(tx, at, e)
	} else if e.stored {
		tx.Delete(at)
	}
	e.changed, e.stored = false, hasMessages
}

// replaced reports whether a locked message has been replaced.
func (s *step) replaced(q *queue, b *block, i int) bool {
	name := b.rank(i).entity
	return name != "" && b.id(i) <= s.entity(q, name).replacedThrough
}

// mayRelock reports whether a message whose lock has lapsed can be locked again without breaking a rule.
func (s *step) mayRelock(q *queue, b *block, i int) bool {
	if limit := s.rules(q).MaxLocked; limit > 0 && q.messages[locked] >= limit {
		return false
	}
	name := b.rank(i).entity
	if name == "" {
		return true
	}
	e := s.entity(q, name)
	for _, p := range [...]phase{ready, retrying} {
		if front := e.members[p].front; len(front) > 0 && front[0].key < b.id(i) {
			return false
		}
	}
	return e.members[locked].size() == 0
}

// clear removes an entity's messages in some states. What does not fit the budget is removed before the queue hands
// out anything more, which makes it one step for any number.
func (s *step) clear(q *queue, e *entity, states State, how eventType) {
	e.clearing, e.clearThrough, e.clearedAs = states, s.project.lastID(), how
	if s.budget = max(s.budget, minBudget); !s.continueClearing(q, e) {
		s.tx.Set(e.key(s.scratchKey(tableClearing)), nil)
		q.clearing, q.due = q.clearing+1, earlier(q.due, s.now)
	}
}

func (s *step) continueClearing(q *queue, e *entity) (done bool) {
	for p := ready; p < phases; p++ {
		set := &e.members[p]
		for p.state()&e.clearing != 0 && set.size() > 0 && set.front[0].key <= e.clearThrough {
			if s.budget <= 0 {
				return false
			}
			s.budget--
			number, _ := splitID(set.front[0].key)
			b := s.block(number)
			for set.size() > 0 && set.front[0].key>>slotBits == number {
				_, i := splitID(set.front[0].key)
				s.finish(q, b, i, e.clearedAs)
			}
			s.save(q, b)
		}
	}
	e.clearing, e.clearThrough, e.clearedAs = 0, 0, 0
	return true
}

// finishClearing goes on with a queue's entities that are being cleared, as far as the budget goes.
func (s *step) finishClearing(q *queue) {
	for q.clearing > 0 && s.budget > 0 {
		prefix := newKey(q.project, tableClearing).name(q.subject)
		it := s.tx.Range(prefix, prefix.end())
		it.First()
		e := s.entity(q, string(it.Key()[len(prefix)+2:]))
		if it.Close(); s.continueClearing(q, e) {
			s.tx.Delete(e.key(s.scratchKey(tableClearing)))
			q.clearing--
		}
	}
}

func (s *step) entityOrNil(q *queue, name string) *entity {
	if name == "" {
		return nil
	}
	return s.entity(q, name)
}

// blocksOf returns, in order, at least the first limit of the blocks from a number on that hold messages in some
// states: an entity's, or with none, any of the queue's.
func blocksOf(stored log.Reader, q *queue, e *entity, states State, from uint64, limit int) (numbers []uint64) {
	for _, index := range eachIndex {
		if e == nil && index.public()&states != 0 {
			numbers = append(numbers, blocksIn(stored, q, index, from, limit)...)
		}
	}
	for p := ready; e != nil && p < phases; p++ {
		if p.state()&states == 0 {
			continue
		}
		start := len(numbers)
		for m := range e.members[p].after(stored, e.keys(p), max(from<<slotBits, 1)-1) {
			if number, _ := splitID(m.key); len(numbers) == start || numbers[len(numbers)-1] != number {
				if numbers = append(numbers, number); len(numbers)-start == limit {
					break
				}
			}
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}
