package state

import "slices"

// A large purge or replace is answered at once, and its messages are deleted over many later commands. The reads in
// this file leave those messages out, so that counts and peeks need not wait for the deleting to end.

// maxRemovalProbes bounds the due queues that a read of a whole project searches for removals that are under way. A
// queue falls due as its removal begins, so those that have one are among the first.
const maxRemovalProbes = 1024

// inStates returns the counts of the messages in some states. Only the bytes of all messages together are known, so
// the bytes of a part are an estimate.
func (t *counters) inStates(states State) (part counters) {
	for p := ready; p < phases; p++ {
		if p.state()&states != 0 {
			part.messages[p] = t.messages[p]
		}
	}
	part.bytes = t.bytesOf(part.in(AnyState))
	return part
}

// bytesOf estimates the bytes of some of the messages. It is exact for all of them.
func (t *counters) bytesOf(messages int64) int64 {
	all := t.in(AnyState)
	if messages == all {
		return t.bytes
	}
	return t.bytes / all * messages
}

func (t *counters) exclude(part counters) {
	for p := range phases {
		t.messages[p] -= part.messages[p]
	}
	t.bytes = max(t.bytes-max(part.bytes, 0), 0)
}

// removed counts the messages that a queue still stores although they count as gone.
func (v *View) removed(q *queue) counters {
	removed := q.purgeLeft
	if q.clearing == 0 {
		return removed
	}
	var cleared counters
	prefix := newKey(q.project, tableClearing).name(q.subject)
	it := v.stored.Range(prefix, prefix.end())
	defer it.Close()
	for ok := it.First(); ok; ok = it.Next() {
		const lengthBytes = 2
		e := v.entity(q, string(it.Key()[len(prefix)+lengthBytes:]))
		for p := ready; p < phases; p++ {
			if p.state()&e.clearing == 0 {
				continue
			}
			cleared.messages[p] += e.members[p].size()
			for range e.members[p].after(v.stored, e.keys(p), e.clearThrough) {
				cleared.messages[p]-- // This message was pushed after the removal.
			}
		}
	}
	cleared.bytes = q.bytesOf(cleared.in(AnyState))
	removed.include(&cleared)
	return removed
}

// remaining counts a queue's messages, without those that count as gone.
func (v *View) remaining(q *queue) counters {
	remaining := q.counters
	remaining.exclude(v.removed(q))
	return remaining
}

// isRemoved reports whether a stored message counts as gone.
func (v *View) isRemoved(q *queue, b *block, i int) bool {
	state := b.slots[i].phase.state()
	if state&q.purging != 0 && (q.purgeThrough == 0 || b.number <= q.purgeThrough) {
		return true
	}
	r := b.rank(i)
	if q.clearing == 0 || r.entity == "" {
		return false
	}
	clears := func(e *entity) bool { return state&e.clearing != 0 && b.id(i) <= e.clearThrough }
	return clears(v.entity(q, r.entity)) || r.origin != "" && clears(v.entity(q, scopeName(r.entity, r.origin)))
}

// remainingBlocks is blocksOf for at most limit blocks. It skips the blocks that a purge is deleting.
func (v *View) remainingBlocks(q *queue, e *entity, states State, from uint64, limit int) []uint64 {
	numbers := blocksOf(v.stored, q, e, states&^q.purging, from, limit)
	if q.purgeThrough != 0 {
		numbers = append(numbers, blocksOf(v.stored, q, e, states&q.purging, max(from, q.purgeThrough+1), limit)...)
		slices.Sort(numbers)
		numbers = slices.Compact(numbers)
	}
	return numbers[:min(len(numbers), limit)]
}

// removingQueues returns the queues that are still deleting messages which count as gone.
func (v *View) removingQueues() (queues []*queue) {
	probes := 0
	for timer := range v.timers(nil, v.now) {
		if q := v.loadQueue(timer.subject); q.removing() {
			queues = append(queues, q)
		}
		probes++
		if probes == maxRemovalProbes {
			break
		}
	}
	return queues
}

// projectTotals counts the project's messages, without those that count as gone.
func (v *View) projectTotals() counters {
	totals := v.project().totals
	for _, q := range v.removingQueues() {
		totals.exclude(v.removed(q))
	}
	return totals
}

// Removing reports whether a purge or a replace is still freeing some of the project's bytes.
func (v *View) Removing() bool { return len(v.removingQueues()) > 0 }

// FitsQuota reports whether the project's max_bytes would let it store some more bytes now.
func (v *View) FitsQuota(bytes int64) bool { return v.project().checkGrowth(bytes) == nil }
