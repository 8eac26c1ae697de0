package state

import (
	"math"
	"math/bits"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
)

// deepQueueMessages is the number of messages from which a queue is listed in the index of deep queues.
const deepQueueMessages = 64

// A header is the record that is stored for a queue. An empty queue has no record.
type header struct {
	counters
	// heads has, for each state index, a block number below which the index has no entry. A scan starts there, so that it
	// need not pass over deleted keys.
	heads [len(eachIndex)]uint64
	// due is no later than the earliest deadline of any block, and is zero only if no block has one. It moves forward only
	// once it is reached, so deleting a locked message in time does not rewrite the queue's timer.
	due int64
	// purging has the states of the messages that a purge has counted as gone and is still deleting. Commands that use
	// the queue's messages finish the purge first, which makes a purge of any size atomic.
	purging State
	// purgeEvent is the number of that purge's history event.
	purgeEvent uint64
	// purgeThrough is the last block that the purge covers, or zero for all. A push sets it, and so need not wait.
	purgeThrough uint64
	// purgeLeft counts the messages that the purge has yet to delete. It is kept from format 3, and its bytes are an estimate.
	purgeLeft counters
	// largest is the most that any message stored since the queue was last empty takes in an answer. It leaves out
	// messages that were stored in format 1.
	largest uint32
	// ranked is the number of ready messages in blocks that have ranks.
	ranked int64
	// eligible counts those ranked messages that no other message of their entity holds up.
	eligible PriorityCounts
	// clearing is the number of entities whose messages count as gone and are still being deleted. Like a purge, that
	// work is finished before the queue's messages are used.
	clearing int64
	// retentionChange is how far a new SQS retention period has been applied to the stored messages.
	retentionChange retentionChange
	// newestUnnamed is the newest push among the messages that name no entity.
	newestUnnamed newestPush
	// owedCopies is zero unless a wide push has yet to store copies here. It is then one more than the queue's position
	// in the project's fanOut.
	owedCopies int
	// heldByRun is the number of messages that a run holds. The queue hands out nothing until it is zero.
	heldByRun int64
}

func (h *header) Fields(c *pack.Codec) {
	h.counters.Fields(c)
	for i := range len(h.heads) - 1 {
		pack.Uint(c, &h.heads[i])
	}
	pack.Int(c, &h.due)
	pack.Uint(c, &h.purging)
	pack.Uint(c, &h.purgeEvent)
	if c.Since(2, h.purgeThrough != 0 || h.largest != 0 || h.ranked != 0 || h.clearing != 0) {
		pack.Uint(c, &h.purgeThrough)
		pack.Uint(c, &h.largest)
		pack.Int(c, &h.clearing)
		pack.Int(c, &h.ranked)
		if h.ranked != 0 {
			pack.Uint(c, h.head(rankedReady))
			for i := range h.eligible {
				pack.Int(c, &h.eligible[i])
			}
		}
	}
	if c.Since(3, h.retentionChange.underWay()) {
		h.retentionChange.Fields(c)
	}
	if c.Since(3, h.purgeLeft != counters{}) && h.purging != 0 {
		h.purgeLeft.Fields(c)
	}
	if c.Since(3, h.newestUnnamed.id != 0 || h.owedCopies != 0) {
		h.newestUnnamed.Fields(c)
		pack.Int(c, &h.owedCopies)
	}
	if c.Since(3, h.heldByRun != 0) {
		pack.Int(c, &h.heldByRun)
	}
}

func (h *header) empty() bool { return h.in(AnyState) == 0 && h.owedCopies == 0 }

// noteAnswerBytes keeps h.largest true when the message in slot i has arrived, or has come to take more room in an answer.
func (h *header) noteAnswerBytes(b *block, i int) {
	h.largest = max(h.largest, uint32(answerBytes(b, i)))
}

// head returns the entry of h.heads for one state index.
func (h *header) head(state State) *uint64 { return &h.heads[bits.TrailingZeros8(uint8(state))] }

// busy reports whether a message is locked or waits for a retry, which holds up an ordered queue.
func (h *header) busy() bool { return h.messages[locked]+h.messages[retrying] > 0 }

// indexed returns the number of messages that can be found through one state index.
func (h *header) indexed(index State) int64 {
	switch index {
	case Ready:
		return h.messages[ready] - h.ranked
	case rankedReady:
		return h.ranked
	default:
		return h.in(index)
	}
}

// levels counts, by priority, the messages that could be handed out now if no limit applied. In an ordered queue all
// count as having the highest priority among them, because the message with that priority must wait for the others.
func (h *header) levels(rules Rules) PriorityCounts {
	levels := h.eligible
	levels[0] += int(h.indexed(Ready))
	if rules.Ordered {
		var merged PriorityCounts
		merged[levels.Top()] = levels.Total()
		return merged
	}
	return levels
}

// limit returns how many messages a run, and the paused and ordered rules, allow one call to be handed now.
func (h *header) limit(rules Rules) int {
	switch {
	case rules.Paused || h.heldByRun > 0 || rules.Ordered && h.busy():
		return 0
	case rules.Ordered:
		return 1
	default:
		return math.MaxInt
	}
}

// available returns how many messages one call could be handed. It takes no account of the rate or max_locked.
func (h *header) available(rules Rules) int {
	return min(h.unblocked(), h.limit(rules))
}

// unblocked counts the ready messages that no other message of their entity holds up.
func (h *header) unblocked() int { return h.eligible.Total() + int(h.indexed(Ready)) }

// removing reports whether the queue holds messages that have been counted as gone.
func (h *header) removing() bool { return h.purging != 0 || h.clearing > 0 }

// behind reports whether the queue has deadlines to apply, or messages to store or delete, before its counts are exact.
func (h *header) behind(now int64) bool {
	return h.removing() || h.owedCopies != 0 || reached(h.due, now)
}

// These are the values in the index of queues that have eligible messages. They do not depend on the policy, so that a
// change of policy need not rewrite the index.
const (
	readyAndIdle = iota + 1
	readyAndBusy
)

// readyFlag returns the queue's value in that index, or zero if it does not belong there.
func (h *header) readyFlag() byte {
	switch {
	case h.unblocked() == 0:
		return 0
	case h.busy():
		return readyAndBusy
	default:
		return readyAndIdle
	}
}

// depthClass returns the queue's key in the index of deep queues, which is the number of bits in its depth. It returns
// zero for a queue that is not deep.
func (h *header) depthClass() byte {
	if depth := h.in(AnyState); depth >= deepQueueMessages {
		return byte(bits.Len64(uint64(depth)))
	}
	return 0
}

// A queue is a header in the machine's cache, with what the machine remembers about it.
type queue struct {
	queueName
	header
	// written is the header as the store and the project's indexes have it.
	written header
	// changed means that the next Flush must write the queue, and touched that the current command has loaded it.
	changed, touched bool
	// served means that oldest has been called since the queue was loaded.
	served      bool
	readyBlocks knownBlocks
	// joinable is the block that the next push of this entry may be added to.
	joinable joinableBlock
	// firstDeadline is where the last sweep found the queue's index of deadlines to begin.
	firstDeadline dueEntry
	// readySets and declaration are loaded on first use.
	readySets        *readySets
	readySetsChanged bool
	declaration      *Declaration
	// indexedAt is one more than the number of the event for which the queue was last put in tableEventSubject.
	indexedAt uint64

	// rules caches the queue's rules. rulesVersion is the project's policyVersion plus the format, as they were then.
	rules        Rules
	rulesVersion uint64
}

// weight estimates the queue's bytes in memory, for the cache.
func (q *queue) weight() int {
	if q.readySets != nil {
		return 4 << 10
	}
	return 800 + len(q.subject)
}

// loadQueue reads a queue from the store. A queue that has no record is empty.
func loadQueue(stored log.Reader, name queueName) *queue {
	q := &queue{queueName: name}
	load(stored, newKey(name.project, tableQueue).text(name.subject), &q.header)
	q.written = q.header
	q.readyBlocks.complete = q.empty()
	return q
}

// writeQueue stores a header and updates the indexes that follow from it.
func (m *Machine) writeQueue(tx *log.Tx, q *queue) {
	was, now := &q.written, &q.header
	q.changed = false
	if q.readySetsChanged {
		m.writeReadySets(tx, q)
	}
	if *was == *now {
		return
	}
	in := func(table byte) key { return tableKeyIn(m.key[:0], q.project, table) }
	if now.empty() {
		tx.Delete(in(tableQueue).text(q.subject))
	} else {
		m.put(tx, in(tableQueue).text(q.subject), now)
	}
	if readiness := now.readyFlag(); readiness != was.readyFlag() {
		if readiness == 0 {
			tx.Delete(in(tableReady).text(q.subject))
		} else {
			tx.Set(in(tableReady).text(q.subject), []byte{readiness})
		}
	}
	if was.due != now.due {
		m.projects[q.project].firstTimer.noteInsert(now.due)
	}
	reindex(tx, was.due, now.due, func(due int64) key { return in(tableTimer).time(due).text(q.subject) })
	reindex(tx, was.depthClass(), now.depthClass(), func(class byte) key { return in(tableDepth).tag(class).text(q.subject) })
	reindex(tx, byte(was.eligible.Top()), byte(now.eligible.Top()), func(top byte) key {
		return in(tableTopPriority).tag(top).text(q.subject)
	})
	*was = *now
}

// reindex moves an index entry from the key at(from) to the key at(to). A value of zero means that there is no entry.
func reindex[T int64 | byte](tx *log.Tx, from, to T, at func(T) key) {
	if from == to {
		return
	}
	if from != 0 {
		tx.Retract(at(from))
	}
	if to != 0 {
		tx.Set(at(to), nil)
	}
}

// blocksIn returns the numbers of up to limit blocks in one of a queue's state indexes, in order, starting at from.
func blocksIn(stored log.Reader, q *queue, state State, from uint64, limit int) []uint64 {
	if q.indexed(state) == 0 || limit <= 0 {
		return nil
	}
	prefix := newKey(q.project, tableState).name(q.subject).tag(byte(state))
	it := stored.Range(prefix.number(max(from, *q.head(state))), prefix.end())
	defer it.Close()
	var numbers []uint64
	for ok := it.First(); ok; ok = it.Next() {
		numbers = append(numbers, lastNumber(it.Key()))
		if len(numbers) == limit {
			break // before calling Next, which might have to pass over many deleted keys
		}
	}
	return numbers
}
