package state

import (
	"math"
	"slices"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log"
)

// In a queue whose policy has retain, the newest push of each entity is that entity's value. A delayed message is not
// a value yet. The messages that name no entity count as one entity.

// defaultEntity is the entity that a queue with retain gives to a message that names none. It is not UTF-8, so no caller
// can name it. A message that was stored before the queue had retain keeps the empty entity.
const defaultEntity = "\xff"

const (
	// One call of Values looks at no more than this many queues, and this many blocks.
	maxValueQueues = 1024
	maxValueBlocks = 2048
	// maxUnnamedSearchBlocks bounds the search for a queue's newest message that has the empty entity.
	maxUnnamedSearchBlocks = 20_000
)

// A ValuePosition is a place among a project's values, which are sorted by Subject and then by Order. The zero value is
// before all of them.
type ValuePosition struct {
	Subject string
	Order   uint64
}

// endOfQueue is the Order of the position after all of a queue's values.
const endOfQueue = math.MaxUint64

// A ValueVisitor takes one value and the time of its push, and returns whether it wants another.
type ValueVisitor = func(value *Announcement, pushedAt int64) bool

// LastOrder returns an Order that is no lower than that of any stored message, and lower than that of any later one.
func (v *View) LastOrder() uint64 { return v.project().lastID() }

// Values visits the values under a pattern that come after a position, until visit returns false or it has done a bounded
// amount of work. It returns the position to go on from, and whether there may be more values after that.
func (v *View) Values(pattern string, after ValuePosition, visit ValueVisitor) (reached ValuePosition, more bool) {
	subjects := v.retainingCandidates(pattern, after.Subject)
	more = len(subjects) == maxValueQueues
	if after.Subject != "" && after.Order != endOfQueue {
		subjects = slices.Insert(subjects, 0, after.Subject)
	}
	scan := valueScan{View: v, visit: visit, reached: after, blocksLeft: maxValueBlocks}
	for _, name := range subjects {
		if name != scan.reached.Subject {
			scan.reached = ValuePosition{Subject: name}
		}
		if v.rules(name).Retain {
			q := loadQueue(v.stored, queueName{project: v.name, subject: name})
			if finished := scan.visitQueue(q); !finished {
				return scan.reached, true
			}
		}
		scan.reached.Order = endOfQueue
	}
	return scan.reached, more
}

// retainingCandidates returns, in order, the first maxValueQueues of the subjects after a given one whose queues match
// both a pattern and some policy with retain. A more specific policy may still turn retain off for them.
func (v *View) retainingCandidates(pattern, after string) (subjects []string) {
	for _, policy := range v.Policies() {
		if policy.Retain == nil || !*policy.Retain || !subject.Overlap(policy.Pattern, pattern) {
			continue
		}
		var found []string
		for name := range v.matching(tableQueue, subject.Intersect(policy.Pattern, pattern), after) {
			if len(found) == maxValueQueues || len(subjects) == maxValueQueues && name > subjects[maxValueQueues-1] {
				break
			}
			found = append(found, name)
		}
		subjects = append(subjects, found...)
		slices.Sort(subjects)
		subjects = slices.Compact(subjects)
		subjects = subjects[:min(len(subjects), maxValueQueues)]
	}
	return subjects
}

// A valueScan is one call of Values.
type valueScan struct {
	*View
	visit      ValueVisitor
	reached    ValuePosition
	blocksLeft int
}

// visitQueue visits a queue's values after the position reached. It returns false if it stopped before their end.
func (s *valueScan) visitQueue(q *queue) (finished bool) {
	firstBlock, _ := splitID(s.reached.Order + 1)
	finder := valueFinder{stored: s.stored, queue: q, searchBlocks: maxUnnamedSearchBlocks}
	finder.block = func(number uint64) *block { return loadBlock(s.stored, blockName{project: s.name, number: number}) }
	finder.entity = func(name string) *entity { return loadEntity(s.stored, entityName{queueName: q.queueName, name: name}) }

	for _, number := range blocksOf(s.stored, q, nil, AnyState, firstBlock, s.blocksLeft) {
		b := finder.block(number)
		var contents body
		for i, slot := range b.slots {
			if b.id(i) <= s.reached.Order || slot.phase == gone || slot.phase == delayed || reached(b.expiry(i), s.now) {
				continue
			}
			if s.isRemoved(q, b, i) || finder.outdated(b.rank(i), b.id(i)) {
				continue
			}
			if contents == nil {
				contents = loadBody(s.stored, b.bodyName())
			}
			s.reached.Order = b.id(i)
			value := s.project().announce(nil, q.subject, true, b, i, contents[i])
			if wantsMore := s.visit(&value[0], b.pushedAt); !wantsMore {
				return false
			}
		}
		s.reached.Order = b.id(maxBlockMessages - 1)
		s.blocksLeft--
		if s.blocksLeft == 0 {
			return false
		}
	}
	return true
}

// A valueFinder tells which of one queue's messages are values. It changes nothing.
type valueFinder struct {
	stored log.Reader
	queue  *queue
	// block and entity read records. A command has to look in its caches, and a view must not.
	block  func(number uint64) *block
	entity func(name string) *entity
	// searchBlocks bounds the search for newestUnnamed, and is zero once that has been made.
	searchBlocks int
	// newestUnnamed is the number of the newest message that has the empty entity, or zero.
	newestUnnamed uint64
}

// outdated reports whether the message with a rank and a number has been replaced, or is not its entity's newest push.
func (f *valueFinder) outdated(r rank, id uint64) bool {
	if r.publicEntity() == "" {
		if newest := f.queue.newestUnnamed; newest.id != 0 {
			return id != newest.id
		}
		return f.outdatedInFormat2(r.entity, id)
	}
	e := f.entity(r.entity)
	if e.newest.id == 0 {
		return f.outdatedInFormat2(r.entity, id)
	}
	if id != e.newest.id || id <= e.replacedThrough {
		return true
	}
	mayBeReplaced := r.origin != "" && e.members[locked].size() > 0
	return mayBeReplaced && id <= f.entity(scopeName(r.entity, r.origin)).replacedThrough
}

// outdatedInFormat2 is outdated for an entity whose messages are all from before format 3. The last one stored is its value.
func (f *valueFinder) outdatedInFormat2(name string, id uint64) bool {
	if name == "" {
		if f.searchBlocks > 0 {
			f.newestUnnamed = f.findNewestUnnamed()
			f.searchBlocks = 0
		}
		if id < f.newestUnnamed {
			return true
		}
		name = defaultEntity
	}
	e := f.entity(name)
	if id <= e.replacedThrough {
		return true
	}
	for _, p := range [...]phase{ready, locked, retrying, dead} {
		for range e.members[p].after(f.stored, e.keys(p), id) {
			return true
		}
	}
	return false
}

// findNewestUnnamed looks at the queue's newest blocks. If the search ends without a result while there are older blocks,
// it returns a number above those, so that none of their messages counts as the value.
func (f *valueFinder) findNewestUnnamed() uint64 {
	var numbers []uint64
	for _, index := range eachIndex {
		numbers = append(numbers, newestBlocksIn(f.stored, f.queue, index, f.searchBlocks)...)
	}
	slices.Sort(numbers)
	numbers = slices.Compact(numbers)
	numbers = numbers[max(len(numbers)-f.searchBlocks, 0):]
	for _, number := range slices.Backward(numbers) {
		b := f.block(number)
		for i, slot := range slices.Backward(b.slots) {
			if slot.phase != gone && slot.phase != delayed && b.rank(i).entity == "" {
				return b.id(i)
			}
		}
	}
	if len(numbers) == f.searchBlocks {
		return numbers[0] << slotBits
	}
	return 0
}

// newestBlocksIn returns the numbers of up to limit blocks in one of a queue's state indexes, the newest first.
func newestBlocksIn(stored log.Reader, q *queue, index State, limit int) (numbers []uint64) {
	limit = int(min(q.indexed(index), int64(limit)))
	if limit == 0 {
		return nil
	}
	prefix := newKey(q.project, tableState).name(q.subject).tag(byte(index))
	it := stored.Range(slices.Clip(prefix).number(*q.head(index)), prefix.end())
	defer it.Close()
	for ok := it.Last(); ok; ok = it.Prev() {
		numbers = append(numbers, lastNumber(it.Key()))
		if len(numbers) == limit {
			break // before calling Prev, which might have to pass over many deleted keys
		}
	}
	return numbers
}
