package state

import (
	"iter"
	"slices"

	"github.com/busq/busq/bus/subject"
)

// defaultEntity is that of a message that names none, in a queue that retains. It is not UTF-8, so no caller can name it.
const defaultEntity = "\xff"

// maxValueBlocks bounds the search for one queue's values.
const maxValueBlocks = 20_000

// Retained visits the newest message of each entity, in the queues under some patterns that retain, with the time
// of its push. After limit of them, or once visit returns false, it only counts the messages that are left.
// Any value that it could have seen has an Order of at most through.
func (v *View) Retained(patterns []string, limit int, visit func(value *Announcement, pushedAt int64) bool) (through uint64, left int64) {
	for q := range v.retainingQueues(patterns) {
		if limit <= 0 {
			left += q.in(AnyState)
			continue
		}
		ids, b, unseen := v.newestByEntity(q, limit)
		var contents body
		for _, id := range slices.Backward(ids) {
			if limit <= 0 {
				left++
				continue
			}
			number, i := splitID(id)
			if number != b.number {
				b, contents = loadBlock(v.stored, blockName{v.name, number}), nil
			}
			if contents == nil {
				contents = loadBody(v.stored, b.bodyName())
			}
			if limit--; !visit(&v.project().announce(nil, q.subject, true, b, i, contents[i])[0], b.pushedAt) {
				limit, left = 0, left+1
			}
		}
		left += unseen
	}
	return v.project().lastID(), left
}

// retainingQueues yields each such queue under some patterns once. It looks only where a policy may make them so.
func (v *View) retainingQueues(patterns []string) iter.Seq[*queue] {
	return func(yield func(*queue) bool) {
		var searched subject.Trie[struct{}]
		for _, policy := range v.Policies() {
			for i := 0; policy.Retain != nil && *policy.Retain && i < len(patterns); i++ {
				both := subject.Intersect(policy.Pattern, patterns[i])
				if _, again := searched.Get(both); both == "" || again {
					continue
				}
				for q := range v.queues(both, "") {
					seen := false
					if searched.Match(q.subject, func(struct{}) { seen = true }); !seen && v.rules(q.subject).Retain && !yield(q) {
						return
					}
				}
				searched.Set(both, struct{}{})
			}
		}
	}
}

// newestByEntity returns the numbers of up to limit of a queue's values, the newest first, and the last block that it
// read. It counts the messages that it did not come to.
func (v *View) newestByEntity(q *queue, limit int) (ids []uint64, b *block, unseen int64) {
	var numbers []uint64
	for _, index := range eachIndex {
		left := q.indexed(index)
		if left == 0 {
			continue
		}
		prefix := newKey(q.project, tableState).name(q.subject).tag(byte(index))
		it := v.stored.Range(slices.Clip(prefix).number(*q.head(index)), prefix.end())
		left = min(left, maxValueBlocks)
		for ok := it.Last(); ok; ok = it.Prev() {
			// Stopping here, not after Prev, avoids a walk over the values that were replaced.
			if numbers, left = append(numbers, lastNumber(it.Key())), left-1; left == 0 {
				break
			}
		}
		it.Close()
	}
	slices.Sort(numbers)
	seen, unseen := map[string]bool{}, q.in(AnyState)
	for _, number := range slices.Backward(slices.Compact(numbers)) {
		b = loadBlock(v.stored, blockName{v.name, number})
		for i, slot := range slices.Backward(b.slots) {
			if len(ids) == limit {
				return ids, b, unseen
			}
			if slot.phase == gone {
				continue
			}
			if unseen--; v.beingRemoved(q, b, i) {
				continue
			}
			if name := b.rank(i).publicEntity(); slot.phase != delayed && !seen[name] {
				if seen[name] = true; !reached(b.expiry(i), v.now) {
					ids = append(ids, b.id(i))
				}
			}
		}
	}
	return ids, b, unseen
}

// beingRemoved reports whether a message is among those that a purge or a replacement is still removing.
func (v *View) beingRemoved(q *queue, b *block, i int) bool {
	state := b.slots[i].phase.state()
	if state&q.purging != 0 && (q.purgeThrough == 0 || b.number <= q.purgeThrough) {
		return true
	}
	if q.clearing == 0 {
		return false
	}
	e := loadEntity(v.stored, entityName{q.queueName, b.rank(i).entity})
	return state&e.clearing != 0 && b.id(i) <= e.clearThrough
}
