package state

import (
	"math"
	"math/bits"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
)

// deepQueueMessages is the depth from which a queue is indexed as deep.
const deepQueueMessages = 64

// A header is what is stored for a queue. An empty queue has none.
type header struct {
	counters
	// heads holds, for each state, a block number below which the queue has
	// nothing in that state. Scans start there, past the deleted keys.
	heads [len(eachIndex)]uint64
	// due is no later than any block's deadline, and zero only if there is none.
	// It moves forward only when it is reached, so locks that are deleted in
	// time cost no timer.
	due int64
	// purging is the states that a purge has counted and is still deleting.
	// Every command finishes that first, which makes a purge of any size atomic.
	// From format 2 a push need not, and sets purgeThrough to the last block that the purge covers.
	purging                  State
	purgeEvent, purgeThrough uint64
	// largest is the most that any message pushed under format 2, since the queue was empty, takes in an answer.
	largest uint32
	// ranked counts the ready messages in blocks with ranks, and eligible those of them that could go now.
	ranked   int64
	eligible PriorityCounts
	// clearing counts the entities in tableClearing. Like a purge, they come before all else.
	clearing int64
	// retentionChange is how far a new SQS retention period has been applied to the stored messages.
	retentionChange retentionChange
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
		if pack.Int(c, &h.ranked); h.ranked != 0 {
			pack.Uint(c, h.head(rankedReady))
			for i := range h.eligible {
				pack.Int(c, &h.eligible[i])
			}
		}
	}
	if c.Since(3, h.retentionChange.underWay()) {
		h.retentionChange.Fields(c)
	}
}

func (h *header) empty() bool { return h.in(AnyState) == 0 }

func (h *header) head(state State) *uint64 { return &h.heads[bits.TrailingZeros8(uint8(state))] }

// busy reports whether the queue would be held up if it were ordered.
func (h *header) busy() bool { return h.messages[locked]+h.messages[retrying] > 0 }

// indexed counts the messages for which blocks are in one index.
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

// levels counts the messages that could go now if no limit held them back. An ordered queue's are all as urgent as
// the most urgent, which waits behind them.
func (h *header) levels(rules Rules) PriorityCounts {
	levels := h.eligible
	if levels[0] += int(h.indexed(Ready)); rules.Ordered {
		var merged PriorityCounts
		merged[levels.Top()] = levels.Total()
		return merged
	}
	return levels
}

// limit is how many messages a queue's rules let one call be handed now, its rate and max_locked aside.
func (h *header) limit(rules Rules) int {
	switch {
	case rules.Paused || rules.Ordered && h.busy():
		return 0
	case rules.Ordered:
		return 1
	default:
		return math.MaxInt
	}
}

// available counts what one call could be handed, the queue's rate and max_locked aside.
func (h *header) available(rules Rules) int {
	return min(h.eligible.Total()+int(h.indexed(Ready)), h.limit(rules))
}

// removing reports whether the queue holds messages that have been counted as gone.
func (h *header) removing() bool { return h.purging != 0 || h.clearing > 0 }

// behind reports whether the queue has work to do before it is true at now.
func (h *header) behind(now int64) bool { return h.removing() || reached(h.due, now) }

// Values in the table of ready queues. They leave the policy out, because a
// change of policy rewrites nothing.
const (
	readyAndIdle = iota + 1
	readyAndBusy
)

func (h *header) readyFlag() byte {
	switch {
	case h.available(Rules{}) == 0:
		return 0
	case h.busy():
		return readyAndBusy
	default:
		return readyAndIdle
	}
}

// depthClass is the queue's place in the table of deep queues, or zero.
func (h *header) depthClass() byte {
	if depth := h.in(AnyState); depth >= deepQueueMessages {
		return byte(bits.Len64(uint64(depth)))
	}
	return 0
}

// A queue is a header in use.
type queue struct {
	queueName
	header
	written          header // as stored, and as the project's indexes have it
	changed, touched bool
	served           bool // since it was loaded
	firstDeadline    dueEntry
	readySets        *readySets // loaded on first use
	readySetsChanged bool
	declaration      *Declaration // loaded on first use
	// indexedAt is the event for which this queue was last put in tableEventSubject, plus one.
	indexedAt uint64

	rules        Rules
	rulesVersion uint64 // the project's policyVersion plus the format, when rules were worked out
}

func (q *queue) weight() int {
	if q.readySets != nil {
		return 4 << 10
	}
	return 800 + len(q.subject)
}

func loadQueue(stored log.Reader, name queueName) *queue {
	q := &queue{queueName: name}
	load(stored, newKey(name.project, tableQueue).text(name.subject), &q.header)
	q.written = q.header
	return q
}

// writeQueue stores a header and updates the indexes that follow from it.
func (m *Machine) writeQueue(tx *log.Tx, q *queue) {
	was, now := &q.written, &q.header
	if q.changed = false; q.readySetsChanged {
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
	reindex(tx, was.depthClass(), now.depthClass(), func(m byte) key { return in(tableDepth).tag(m).text(q.subject) })
	reindex(tx, byte(was.eligible.Top()), byte(now.eligible.Top()), func(top byte) key { return in(tableTopPriority).tag(top).text(q.subject) })
	*was = *now
}

// reindex moves an index entry from one place to another; zero is no place.
func reindex[T int64 | byte](tx *log.Tx, from, to T, at func(T) key) {
	if from == to {
		return
	}
	if from != 0 {
		tx.Delete(at(from))
	}
	if to != 0 {
		tx.Set(at(to), nil)
	}
}

// blocksIn returns up to limit of a queue's blocks in one
// index, oldest first, starting no lower than from.
func blocksIn(stored log.Reader, q *queue, state State, from uint64, limit int) []uint64 {
	if q.indexed(state) == 0 || limit <= 0 {
		return nil
	}
	prefix := newKey(q.project, tableState).name(q.subject).tag(byte(state))
	it := stored.Range(prefix.number(max(from, *q.head(state))), prefix.end())
	defer it.Close()
	var numbers []uint64
	for ok := it.First(); ok; ok = it.Next() {
		// Stopping here, not after Next, avoids a walk over deleted keys.
		if numbers = append(numbers, lastNumber(it.Key())); len(numbers) == limit {
			break
		}
	}
	return numbers
}

// oldest returns the queue's first block in one index.
// There must be one.
func (s *step) oldest(q *queue, state State) *block {
	head := q.head(state)
	b, _ := s.blocks.get(blockName{q.project, *head})
	if b == nil && !q.served {
		// A queue that was at rest mostly has its head where it was left, and one read is cheaper than a scan.
		b = s.block(*head)
	}
	if q.served = true; b != nil && b.subject == q.subject && b.indexedStates&state != 0 {
		return b
	}
	*head = blocksIn(s.tx, q, state, 0, 1)[0]
	return s.block(*head)
}
