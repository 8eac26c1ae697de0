package state

import (
	"encoding/binary"
	"slices"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
)

// An entity is the messages of one queue that share an entity name, and so are handed out one at a time, in order.
//
// Only its head, which is its oldest ready message, is in the queue's ready sets, and only while none of its messages is
// locked or waits for a retry. An entity with no messages has no record.
type entity struct {
	entityName
	// members has the entity's messages, by phase. A member's key is the message's number, and its value packs the
	// message's priority and head start.
	members [phases]orderedSet
	// unlockedBytes is the size of the messages that are not locked, which a replacement would free.
	unlockedBytes int64
	// head is the member that is in a ready set, or zero.
	head member
	// replacedThrough is the highest message number that a replacement covered. A locked message up to that number is
	// removed when its lock ends.
	replacedThrough uint64
	// clearing, unless it is zero, means that a purge or a replacement ran out of budget. The messages in these states,
	// up to the number clearThrough, count as gone and are still being deleted. History records them as clearedAs.
	clearing     State
	clearThrough uint64
	clearedAs    eventType
	// inRun means that its locked messages were received from an SQS FIFO queue. runReturned means that one of those
	// has become ready again during this command.
	inRun, runReturned bool
	// headPlace, unless it is zero, is the head's place in the ready set, which is then later than its age would make it.
	headPlace uint64
	// originsIndexed means that the entity has no copies from before format 3 that are still to be put in origin groups.
	originsIndexed bool
	// newest is the entity's newest push, which is its value in a queue with retain.
	newest newestPush

	// changed means that the next Flush must write the entity, stored that the store has a record of it, and touched
	// that the current command has loaded it. queue is set only while it is touched.
	changed, stored, touched bool
	queue                    *queue
}

type entityName struct {
	queueName
	name string
}

// key appends the queue's subject, the length of the entity's name and that name to a table's prefix.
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
	pack.Uint(c, &e.clearing)
	if e.clearing != 0 {
		pack.Uint(c, &e.clearThrough)
		pack.Uint(c, &e.clearedAs)
	}
	if c.Since(3, e.inRun || e.headPlace != 0 || e.originsIndexed || e.newest.id != 0) {
		pack.Bool(c, &e.inRun)
		pack.Uint(c, &e.headPlace)
		pack.Bool(c, &e.originsIndexed)
		e.newest.Fields(c)
	}
}

// weight estimates the entity's bytes in memory, for the cache.
func (e *entity) weight() int { return 600 + len(e.name) + 16*cap(e.members[ready].front) }

// priorityBits is the number of low bits of a member's value that hold its priority. The others hold its head start.
const priorityBits = 4

// rank unpacks the value of an entity's member.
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

// busy reports whether one of the entity's messages is locked or waits for a retry, which holds up the others.
func (e *entity) busy() bool { return e.members[locked].size()+e.members[retrying].size() > 0 }

// keys returns the prefix under which the members in one phase are stored, if the record has no room for them.
func (e *entity) keys(p phase) setKeys {
	return func() key { return e.key(newKey(e.project, tableEntityMember)).tag(byte(p)) }
}

func loadEntity(stored log.Reader, name entityName) *entity {
	e := &entity{entityName: name}
	e.stored = load(stored, name.key(newKey(name.project, tableEntity)), e)
	return e
}

// readEntity returns an entity that the command must not change.
func (s *step) readEntity(q *queue, name string) *entity {
	fullName := entityName{queueName: q.queueName, name: name}
	e, cached := s.entities.get(fullName)
	if !cached {
		e = loadEntity(s.tx, fullName)
		s.entities.put(fullName, e)
	}
	return e
}

// entity returns an entity for the command to change.
func (s *step) entity(q *queue, name string) *entity {
	e := s.readEntity(q, name)
	if !e.touched {
		e.touched = true
		e.queue = q
		s.touchedEntities = append(s.touchedEntities, e)
	}
	if !e.changed {
		e.changed = true
		s.changedEntities = append(s.changedEntities, e)
	}
	return e
}

// moveInEntity updates a message's entity when the message changes phase. If the entity's head may no longer be handed out,
// it leaves the ready set at once. The next head joins only in advanceHeads, so that one hand-out never gets two messages
// of an entity.
func (s *step) moveInEntity(q *queue, b *block, i int, from, to phase) {
	r := &b.ranks[i]
	e := s.entity(q, r.entity)
	if from == gone && s.format3InForce() && e.in(AnyState) == 0 {
		e.originsIndexed = true
	}
	e.moveMember(s.tx, b, i, from, to)
	if r.origin != "" {
		s.scopeOf(q, r.entity, r.origin).moveMember(s.tx, b, i, from, to)
	}
	if e.inRun && from == locked && to == ready {
		e.runReturned = true
	}
	s.withdrawHead(q, e)
}

// withdrawHead takes an entity's head out of the ready set, if it may no longer be handed out.
func (s *step) withdrawHead(q *queue, e *entity) {
	if e.head.key != 0 && e.head != e.next() {
		s.removeEligible(q, e.head.key, e.headRank())
		e.head = member{}
		e.headPlace = 0
	}
}

// moveMember moves the message in slot i from the set of one phase to that of another.
func (e *entity) moveMember(tx *log.Tx, b *block, i int, from, to phase) {
	id, r := b.id(i), &b.ranks[i]
	if from != gone && from != locked {
		e.unlockedBytes -= int64(b.sizes[i])
	}
	if to != gone && to != locked {
		e.unlockedBytes += int64(b.sizes[i])
	}
	if from != gone {
		e.members[from].remove(tx, e.keys(from), id)
	}
	if to != gone {
		e.members[to].add(tx, e.keys(to), member{key: id, value: r.headStart<<priorityBits | uint64(r.priority)})
	}
}

// next returns the member that may be handed out now, or zero.
func (e *entity) next() member {
	if e.busy() && !e.runResumes() || e.members[ready].size() == 0 {
		return member{}
	}
	return e.members[ready].front[0]
}

// advanceHeads puts the next message of each touched entity in its queue's ready set.
func (s *step) advanceHeads() {
	s.touchedEntities = drain(s.touchedEntities, func(e *entity) {
		if next := e.next(); next != e.head && !e.isOriginGroup() {
			e.head = next
			s.placeHead(e)
			s.addEligible(e.queue, next.key, e.headRank())
		}
		e.runReturned = false
		e.touched = false
		e.queue = nil
		if e.members[locked].size() == 0 {
			e.replacedThrough = 0
			e.inRun = false
		}
		if e.in(AnyState) == 0 { // it has no record now, so the cache must not remember more than a restart would
			e.originsIndexed = false
			e.newest = newestPush{}
		}
	})
}

// writeEntity stores an entity's record, or deletes it if the entity has no messages left.
func (m *Machine) writeEntity(tx *log.Tx, e *entity) {
	at := e.key(tableKeyIn(m.key[:0], e.project, tableEntity))
	hasMessages := e.in(AnyState) > 0
	if hasMessages {
		m.put(tx, at, e)
	} else if e.stored {
		tx.Delete(at)
	}
	e.changed = false
	e.stored = hasMessages
}

// replaced reports whether a push with if_waiting=replace came while the message in slot i was locked.
func (s *step) replaced(q *queue, b *block, i int) bool {
	r := b.rank(i)
	if r.entity == "" {
		return false
	}
	return b.id(i) <= max(s.entity(q, r.entity).replacedThrough, s.scopeOf(q, r.entity, r.origin).replacedThrough)
}

// mayRelock reports whether a message whose lock has lapsed can be locked again without breaking max_locked or
// its entity's order.
func (s *step) mayRelock(q *queue, b *block, i int) bool {
	if b.slots[i].run != notInRun { // Another run may have begun since.
		return false
	}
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

// chargeRanks counts the work of changing some messages of a block against the budget. A block costs one unit, but
// its messages may belong to as many entities, each with a record to read and write. entitiesBefore is how many entities
// the command had touched before it changed them.
func (s *step) chargeRanks(b *block, changed, entitiesBefore int) {
	if b.ranks != nil && s.format3InForce() {
		s.budget -= len(s.touchedEntities) - entitiesBefore + changed/messagesPerWork
	}
}

// entityOrNil is like entity, but returns nil for an empty name.
func (s *step) entityOrNil(q *queue, name string) *entity {
	if name == "" {
		return nil
	}
	return s.entity(q, name)
}

// blocksOf returns the numbers of the blocks that hold messages in some states, in order, starting at from. It looks at the
// messages of one entity or, if e is nil, of the whole queue. The first limit numbers have no gaps, but more may follow.
func blocksOf(stored log.Reader, q *queue, e *entity, states State, from uint64, limit int) (numbers []uint64) {
	if e == nil {
		for _, index := range eachIndex {
			if index.public()&states != 0 {
				numbers = append(numbers, blocksIn(stored, q, index, from, limit)...)
			}
		}
	} else {
		for p := ready; p < phases; p++ {
			if p.state()&states != 0 {
				numbers = append(numbers, e.blocksIn(stored, p, from, limit)...)
			}
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// blocksIn returns the numbers of up to limit blocks that hold the entity's messages in one phase, in order, starting at from.
func (e *entity) blocksIn(stored log.Reader, p phase, from uint64, limit int) (numbers []uint64) {
	for m := range e.members[p].after(stored, e.keys(p), max(from<<slotBits, 1)-1) {
		number, _ := splitID(m.key)
		if len(numbers) > 0 && numbers[len(numbers)-1] == number {
			continue
		}
		numbers = append(numbers, number)
		if len(numbers) == limit {
			break
		}
	}
	return numbers
}
