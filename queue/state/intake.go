package state

import (
	"cmp"

	"github.com/busq/busq/log/problem"
)

// An intake is a group of messages on their way into queues. Its methods run in this order: applyRouting adds the
// copies, group sorts the drafts by queue, prepare lets those queues catch up, admit checks the limits, and store
// writes the messages. Only store adds or replaces messages, so a refusal at any earlier stage leaves no trace.
type intake struct {
	*step
	// drafts are the messages to store. If hasCopies is set, each message is followed by its copies, or under
	// copy_only is replaced by them.
	drafts    []Draft
	hasCopies bool
	// originals are the messages of a push that has copies.
	originals []Draft
	// copyWork is the work of storing the copies. wide means that it is too much for one command; see copies_pending.go.
	copyWork int
	wide     bool
	// request makes each message a queued request.
	request bool
	// plans says what becomes of each draft. It is nil if there are no copies and every draft is simply added.
	plans []draftPlan
	// skips lists the copies that are left out.
	skips []skip
	// ids has the number that each draft got when it was stored.
	ids idList

	batches   []*queueBatch
	bySubject map[string]*queueBatch
	// sharedBodies has the number of each body that copies share. Its key is the positions in the push of the body's
	// messages.
	sharedBodies map[string]uint64
}

// A queueBatch is the part of an intake that goes to one queue.
type queueBatch struct {
	queue *queue
	rules Rules
	// messages has the positions of the batch's drafts in the intake.
	messages []int
	// conditional means that at least one of the drafts keeps or replaces.
	conditional bool
	// entityPlans has a plan for each entity that a conditional batch names, in order of first mention.
	entityPlans []*entityPlan
	byEntity    map[string]*entityPlan
	// replaced is the number of stored messages that the batch removes, not counting dead ones, which max_messages
	// ignores. replacedBytes is the size of all that it removes, dead ones included.
	replaced, replacedBytes int64
}

// sourceOf returns the position in the push of the message that a draft came from.
func (n *intake) sourceOf(position int) int {
	if n.hasCopies {
		return int(n.drafts[position].source)
	}
	return position
}

// group sorts the drafts into one batch for each queue, in order of first mention.
func (n *intake) group() {
	n.bySubject = map[string]*queueBatch{}
	var batch *queueBatch
	for i := range n.drafts {
		draft := &n.drafts[i]
		if batch == nil || batch.queue.subject != draft.Subject {
			batch = n.batchFor(draft.Subject)
		}
		if batch.rules.Retain && draft.Entity == "" {
			draft.Entity = defaultEntity
		}
		batch.messages = append(batch.messages, i)
		if draft.IfWaiting != Add {
			batch.conditional = true
		}
		if n.plans == nil && (n.hasCopies || batch.conditional) {
			n.plans = make([]draftPlan, len(n.drafts))
		}
	}
}

// batchFor returns the batch for a queue, and starts it if there is none yet.
func (n *intake) batchFor(subject string) *queueBatch {
	batch := n.bySubject[subject]
	if batch == nil {
		q := n.queue(subject)
		n.storeOwedCopies(q)
		batch = &queueBatch{queue: q, rules: n.rules(q)}
		n.batches = append(n.batches, batch)
		n.bySubject[subject] = batch
	}
	return batch
}

// prepare lets the queues catch up where it matters, which is under max_messages and for if_waiting. A plain push does
// not depend on what else its queue holds. It returns false if the command must be repeated.
func (n *intake) prepare() bool {
	for _, batch := range n.batches {
		q := batch.queue
		switch {
		case n.replayingFormat1():
			mustCatchUp := batch.rules.MaxMessages > 0 || q.purging != 0
			if mustCatchUp && !n.catchUp(q) {
				return false
			}
		case batch.conditional:
			if !n.canServe(q) {
				return false
			}
		default:
			if batch.rules.MaxMessages > 0 {
				n.sweepOnce(q)
			}
			n.boundPurge(q)
		}
	}
	return true
}

// boundPurge keeps a purge that is under way from removing the messages that are about to be stored.
func (s *step) boundPurge(q *queue) {
	if q.purging != 0 {
		q.purgeThrough = cmp.Or(q.purgeThrough, s.project.lastBlock)
	}
}

// admit checks the drafts against their queues' rules and the project's quota. The claims are the messages that the
// same command deletes, which makes room. It returns false if the push is refused or must be repeated.
func (n *intake) admit(claims []claim) bool {
	var deleted map[*queue]int64
	var growth int64
	for _, c := range claims {
		if c.status != receiptValid {
			continue
		}
		if deleted == nil {
			deleted = map[*queue]int64{}
		}
		deleted[c.queue]++
		growth -= int64(c.block.sizes[c.slot])
	}
	for _, batch := range n.batches {
		if !n.enforceMaxMessages(batch, claims, deleted[batch.queue]) {
			return false
		}
		growth -= batch.replacedBytes
		for _, position := range batch.messages {
			draft := &n.drafts[position]
			if refusal := n.checkDraft(draft, &batch.rules); refusal != nil {
				n.result.Refusal = refusal
				return false
			}
			if n.survives(position) {
				growth += int64(draft.storedBytes())
			}
		}
	}
	n.result.Refusal = n.project.checkGrowth(growth)
	return n.result.Refusal == nil
}

// survives reports whether a draft will be in its queue once the command is over.
func (n *intake) survives(position int) bool {
	return n.plans == nil || !n.plans[position].kept && !n.plans[position].superseded
}

// enforceMaxMessages plans a batch, and checks that it fits under max_messages. To make it fit, it skips as few optional
// copies as it can. It returns false if the push is refused or must be repeated.
func (n *intake) enforceMaxMessages(batch *queueBatch, claims []claim, deleted int64) bool {
	limit := batch.rules.MaxMessages
	for {
		if batch.conditional && !n.resolve(batch, claims) {
			return false
		}
		if limit == 0 {
			return true
		}
		var adds int64
		for _, position := range batch.messages {
			if n.survives(position) && !n.drafts[position].past().Dead {
				adds++
			}
		}
		depth := batch.queue.in(AnyState&^Dead) - deleted - batch.replaced
		// A batch that keeps or replaces, and leaves the queue no deeper, passes even if the limit has been lowered.
		noDeeper := adds == 0 || batch.replaced > 0 && adds <= batch.replaced+deleted
		if depth+adds <= limit || noDeeper {
			return true
		}
		if batch.queue.behind(n.now) { // catching up may make room
			return n.retryLater(batch.queue)
		}
		refusal := queueFull(batch.queue, depth, limit, adds)
		if !n.skipLast(batch, depth+adds-limit, refusal) {
			n.result.Refusal = refusal
			return false
		}
	}
}

func queueFull(q *queue, depth, limit, adds int64) *problem.Refusal {
	return problem.Refuse(problem.CodeQueueFull,
		"queue %q holds %d messages and its policy allows %d, so %d more do not fit; consume some or raise max_messages",
		q.subject, depth, limit, adds)
}
