package state

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/busq/busq/log/pack"
)

// One push may have ten thousand copies, in as many queues. Storing them takes far longer than an entry may, and every
// project waits for each entry. So a wide push is decided in one command, but its copies are stored by later ones.
//
// The push is checked against every queue as usual, and its answer is final: each copy gets its number at once. The push
// then stores one fanOut record, and marks the header of each queue that is owed copies. Such a queue is behind, and
// whatever uses it stores its copies first, just as the push would have. Nobody can therefore see a queue without them, or
// get a message in ahead of them. Ticks and sweeps store the rest.
//
// A project has one fanOut at a time. Another wide push waits until that is done.

// PendingCopies stands for a queue's subject in Result.Behind and in a Sweep. It means all the copies that are still owed.
const PendingCopies = ">"

const (
	// maxInlineCopyWork is the most work that a push spends on storing its copies itself, in the units of an Estimate.
	maxInlineCopyWork = 4096
	// These are the work of storing copies in one more queue, of adding one to its entity, and of keeping or replacing there.
	copyQueueWork, copyEntityWork, copyConditionWork = 2, 2, 2
)

// copyWork returns the work of storing one copy of a message. follows means that the message before it has the same subject.
func copyWork(message *Draft, follows bool) (work int) {
	if !follows {
		work += copyQueueWork
	}
	if message.Entity != "" {
		work += copyEntityWork
	}
	if message.IfWaiting != Add {
		work += copyConditionWork
	}
	return work
}

// fanOutProgress is the part of a project's record that says how far its fanOut has come. It is zero if there is none.
type fanOutProgress struct {
	// queuesLeft is the number of queues that are still owed copies. None of them is before position next in the fanOut.
	queuesLeft, next int
	// bytes is by how much those copies will grow the project. The quota counts it already.
	bytes int64
	// since is the time of the push.
	since int64
}

func (p *fanOutProgress) Fields(c *pack.Codec) {
	pack.Int(c, &p.queuesLeft)
	if p.queuesLeft != 0 {
		pack.Int(c, &p.next)
		pack.Int(c, &p.bytes)
		pack.Int(c, &p.since)
	}
}

// A fanOut is a push whose copies are not all stored yet. It is written once.
type fanOut struct {
	by       string
	pushedAt int64
	messages []Draft
	// firstIDs has, for each message, the number of the first message that was stored for it.
	firstIDs idList
	queues   []owedCopies
	// sharedBodies is the intake's map of that name, as a list.
	sharedBodies []sharedBody
}

// owedCopies are the copies that a push has yet to store in one queue.
type owedCopies struct {
	subject string
	// sources has the positions of their messages in the push, and firstBlock the first of the numbers kept for their blocks.
	sources    []uint16
	firstBlock uint64
	// growth is their bytes, less those of the messages that they replace.
	growth int64
	// These are the queue's rules as they were at the push.
	defaultExpiry   time.Duration
	retain, ordered bool
}

type sharedBody struct {
	sources string
	number  uint64
}

func (f *fanOut) Fields(c *pack.Codec) {
	if !c.Since(3, true) {
		return
	}
	pack.String(c, &f.by)
	pack.Int(c, &f.pushedAt)
	pack.Records(c, &f.messages)
	pack.List(c, &f.firstIDs, pack.Uint)
	pack.List(c, &f.queues, func(c *pack.Codec, owed *owedCopies) {
		pack.String(c, &owed.subject)
		pack.List(c, &owed.sources, pack.Uint)
		pack.Uint(c, &owed.firstBlock)
		pack.Int(c, &owed.growth)
		pack.Int(c, &owed.defaultExpiry)
		pack.Bool(c, &owed.retain)
		pack.Bool(c, &owed.ordered)
	})
	pack.List(c, &f.sharedBodies, func(c *pack.Codec, body *sharedBody) {
		pack.String(c, &body.sources)
		pack.Uint(c, &body.number)
	})
}

// addCopyWork counts the work of some copies, and marks the push as wide if they make it too much. It returns false if the
// push must then wait for an earlier one.
func (n *intake) addCopyWork(work int) bool {
	n.copyWork += work
	n.wide = n.format3InForce() && n.copyWork > cmp.Or(n.inlineCopyWork, maxInlineCopyWork)
	if n.wide && n.project.fanOut.queuesLeft > 0 {
		n.result.Again = true
		n.result.Behind = PendingCopies
		return false
	}
	return true
}

// canOwe reports whether a batch can be stored later. The drafts through which subscribers hear the push, and from which
// its answer is made, cannot.
func (n *intake) canOwe(batch *queueBatch) bool {
	return n.wide && !slices.ContainsFunc(batch.messages, func(position int) bool {
		return n.drafts[position].announceMode != announceNever && !n.plans[position].kept
	})
}

// owe numbers the copies in some batches, and stores the fanOut from which they will be stored.
func (n *intake) owe(batches []*queueBatch) {
	record := fanOut{by: n.By, pushedAt: n.now, messages: n.originals, firstIDs: make(idList, len(n.originals))}
	for position, id := range slices.Backward(n.ids) {
		if id != 0 {
			record.firstIDs[n.drafts[position].source] = id
		}
	}
	for _, batch := range batches {
		positions := slices.DeleteFunc(batch.messages, func(position int) bool { return n.plans[position].kept })
		if len(positions) == 0 {
			continue
		}
		owed := n.numberCopies(batch, positions)
		record.queues = append(record.queues, owed)
		batch.queue.owedCopies = len(record.queues)
		n.project.fanOut.queuesLeft++
		n.project.fanOut.bytes += owed.growth
	}
	if len(record.queues) == 0 {
		return
	}
	for _, sources := range slices.Sorted(maps.Keys(n.sharedBodies)) {
		record.sharedBodies = append(record.sharedBodies, sharedBody{sources: sources, number: n.sharedBodies[sources]})
	}
	n.tx.SetLarge(n.scratchKey(tableFanOut), &record)
	n.project.fanOut.since = n.now
	n.result.Behind = PendingCopies
}

// numberCopies gives numbers to the drafts at some positions, as storing them would.
func (n *intake) numberCopies(batch *queueBatch, positions []int) owedCopies {
	owed := owedCopies{
		subject:       batch.queue.subject,
		firstBlock:    n.project.lastBlock + 1,
		growth:        -batch.replacedBytes,
		defaultExpiry: batch.rules.expiry(n.Stamp.Settings),
		retain:        batch.rules.Retain,
		ordered:       batch.rules.Ordered,
	}
	for rest := positions; len(rest) > 0; {
		length := n.blockLength(rest)
		n.project.lastBlock++
		bodyBytes := 0
		for i, position := range rest[:length] {
			draft := &n.drafts[position]
			n.ids[position] = n.project.lastBlock<<slotBits | uint64(i)
			owed.sources = append(owed.sources, draft.source)
			bodyBytes += draft.size()
			if n.survives(position) {
				owed.growth += int64(draft.size())
			}
		}
		if bodyBytes >= minSharedBytes {
			n.nameSharedBody(rest[:length], n.project.lastBlock)
		}
		rest = rest[length:]
	}
	return owed
}

// A loadedFanOut is a project's fanOut while it is in use.
type loadedFanOut struct {
	fanOut
	bodyNumbers map[string]uint64
}

func (s *step) loadFanOut() *loadedFanOut {
	if s.project.loadedFanOut == nil {
		loaded := &loadedFanOut{bodyNumbers: map[string]uint64{}}
		load(s.tx, newKey(s.Project, tableFanOut), &loaded.fanOut)
		for _, body := range loaded.sharedBodies {
			loaded.bodyNumbers[body.sources] = body.number
		}
		s.project.loadedFanOut = loaded
	}
	return s.project.loadedFanOut
}

// storeOwedCopies stores the copies that a queue is owed, if any, whatever is left of the budget.
func (s *step) storeOwedCopies(q *queue) {
	if q.owedCopies == 0 {
		return
	}
	push := s.loadFanOut()
	owed := &push.queues[q.owedCopies-1]
	q.owedCopies = 0
	n, batch := s.intakeOf(push, q, owed)

	// The copies get the push's time, its token and the numbers that it kept for them.
	s.writeJournal()
	now, by, lastBlock := s.now, s.By, s.project.lastBlock
	s.now = push.pushedAt
	s.By = push.by
	s.project.lastBlock = owed.firstBlock - 1
	heard := len(s.result.Effects.Values)
	if batch.conditional {
		n.resolve(batch, nil) // only a draft that keeps could make it fail
	}
	n.storeBatch(batch)
	s.now = now
	s.project.lastBlock = lastBlock
	s.writeJournal()
	s.By = by

	for position, id := range n.ids {
		n.linkCopy(id, push.firstIDs[n.drafts[position].source])
		s.budget -= copyWork(&n.drafts[position], position > 0) + n.drafts[position].size()/budgetBytes
	}
	s.budget -= len(n.ids) / messagesPerWork
	// Subscribers may have read the values since the push, and must not take these for ones that they have seen.
	for i := heard; i < len(s.result.Effects.Values); i++ {
		s.result.Effects.Values[i].lateOrder = s.project.lastID() + 1
	}
	s.settleFanOut(owed)
}

// intakeOf makes again the drafts that a push planned for a queue, without those that were kept out or skipped.
func (s *step) intakeOf(push *loadedFanOut, q *queue, owed *owedCopies) (*intake, *queueBatch) {
	batch := &queueBatch{queue: q, rules: Rules{DefaultExpiry: owed.defaultExpiry, Retain: owed.retain, Ordered: owed.ordered}}
	n := &intake{
		step:         s,
		plans:        make([]draftPlan, len(owed.sources)),
		ids:          make(idList, len(owed.sources)),
		bySubject:    map[string]*queueBatch{q.subject: batch},
		sharedBodies: push.bodyNumbers,
	}
	for position, source := range owed.sources {
		draft := s.copyOf(push.messages[source], q.subject, owed.retain)
		draft.source = source
		draft.By = push.by
		draft.announceMode = announceNever
		if draft.IfWaiting == Replace {
			batch.conditional = true
		} else {
			draft.IfWaiting = Add
		}
		n.drafts = append(n.drafts, draft)
		batch.messages = append(batch.messages, position)
	}
	return n, batch
}

// settleFanOut notes that one queue has got its copies, and deletes the fanOut after the last.
func (s *step) settleFanOut(owed *owedCopies) {
	p := s.project
	p.fanOut.bytes -= owed.growth
	p.fanOut.queuesLeft--
	if p.fanOut.queuesLeft == 0 {
		s.tx.Delete(s.scratchKey(tableFanOut))
		p.fanOut = fanOutProgress{}
		p.loadedFanOut = nil
	}
}

// continueFanOut stores owed copies as far as the budget goes, and at least those of one queue.
func (s *step) continueFanOut() {
	for progress := &s.project.fanOut; progress.queuesLeft > 0; {
		q := s.queue(s.loadFanOut().queues[progress.next].subject)
		progress.next++
		s.budget--
		s.storeOwedCopies(q)
		if s.budget <= 0 {
			return
		}
	}
}
