package state

import (
	"cmp"

	"github.com/busq/busq/log/problem"
)

// An intake is some messages on their way into queues. Nothing changes before store.
type intake struct {
	*step
	// drafts are the messages, and if routed is set, each is followed by its copies or replaced by them.
	drafts          []Draft
	request, routed bool
	// plans is nil if every draft is a message of the push, and is simply added.
	plans []draftPlan
	skips []skip
	ids   idList

	batches   []*queueBatch
	bySubject map[string]*queueBatch
	// sharedBodies names the bodies that copies share, by their messages' positions.
	sharedBodies map[string]uint64
}

// A queueBatch is the part of an intake that goes to one queue.
type queueBatch struct {
	queue    *queue
	rules    Rules
	messages []int // positions in the drafts
	// conditional means that some of them keep or replace.
	conditional bool
	entityPlans []*entityPlan
	byEntity    map[string]*entityPlan
	// replaced is the stored messages that they remove, but for the dead, and replacedBytes has the dead too.
	replaced, replacedBytes int64
}

func (n *intake) sourceOf(position int) int {
	if n.routed {
		return int(n.drafts[position].source)
	}
	return position
}

// group sorts the drafts by queue, in order of first mention.
func (n *intake) group() {
	var a *queueBatch
	n.bySubject = map[string]*queueBatch{}
	for i := range n.drafts {
		draft := &n.drafts[i]
		if a == nil || a.queue.subject != draft.Subject {
			if a = n.bySubject[draft.Subject]; a == nil {
				q := n.queue(draft.Subject)
				a = &queueBatch{queue: q, rules: n.rules(q)}
				n.batches, n.bySubject[draft.Subject] = append(n.batches, a), a
			}
		}
		if a.rules.Retain && draft.Entity == "" {
			draft.Entity = defaultEntity
		}
		a.messages, a.conditional = append(a.messages, i), a.conditional || draft.IfWaiting != Add
		if n.plans == nil && (n.routed || a.conditional) {
			n.plans = make([]draftPlan, len(n.drafts))
		}
	}
}

// prepare is false if a queue must first catch up. Only a limit, a purge or a condition cares what else it holds.
func (n *intake) prepare() bool {
	for _, a := range n.batches {
		switch q := a.queue; {
		case n.replayingFormat1():
			if (a.rules.MaxMessages > 0 || q.purging != 0) && !n.catchUp(q) {
				return false
			}
		case a.conditional:
			if !n.canServe(q) {
				return false
			}
		default:
			if a.rules.MaxMessages > 0 {
				n.sweep(q)
			}
			n.boundPurge(q)
		}
	}
	return true
}

// boundPurge keeps a purge that is under way from taking what is about to be stored.
func (s *step) boundPurge(q *queue) {
	if q.purging != 0 {
		q.purgeThrough = cmp.Or(q.purgeThrough, s.project.lastBlock)
	}
}

// admit checks the drafts against their queues' rules and the project's limit, given what the same step deletes.
func (n *intake) admit(claims []claim) bool {
	var deleted map[*queue]int64
	var growth int64
	for _, c := range claims {
		if c.status == receiptValid {
			if deleted == nil {
				deleted = map[*queue]int64{}
			}
			deleted[c.queue]++
			growth -= int64(c.block.sizes[c.slot])
		}
	}
	for _, a := range n.batches {
		if !n.enforceMaxMessages(a, claims, deleted[a.queue]) {
			return false
		}
		growth -= a.replacedBytes
		for _, position := range a.messages {
			draft := &n.drafts[position]
			if n.result.Refusal = n.checkDraft(draft, &a.rules); n.result.Refusal != nil {
				return false
			}
			if n.survives(position) {
				growth += int64(draft.size())
			}
		}
	}
	n.result.Refusal = n.project.checkGrowth(growth)
	return n.result.Refusal == nil
}

// survives reports whether a draft will be in its queue once the step is over.
func (n *intake) survives(position int) bool {
	return n.plans == nil || !n.plans[position].kept && !n.plans[position].superseded
}

// enforceMaxMessages holds a batch to max_messages, skipping as few optional copies as will do.
func (n *intake) enforceMaxMessages(a *queueBatch, claims []claim, deleted int64) bool {
	for {
		if a.conditional && !n.resolve(a, claims) {
			return false
		}
		limit, adds := a.rules.MaxMessages, int64(0)
		if limit == 0 {
			return true
		}
		for _, position := range a.messages {
			if n.survives(position) && !n.drafts[position].past().Dead {
				adds++
			}
		}
		depth := a.queue.in(AnyState&^Dead) - deleted - a.replaced
		// What keeps or replaces, and leaves the queue no deeper, passes even a limit that was lowered.
		if depth+adds <= limit || adds == 0 || a.replaced > 0 && adds <= a.replaced+deleted {
			return true
		}
		if a.queue.behind(n.now) { // catching up may make room
			return n.retryLater(a.queue)
		}
		if refusal := queueFull(a.queue, depth, limit, adds); !n.skipLast(a, depth+adds-limit, refusal) {
			n.result.Refusal = refusal
			return false
		}
	}
}

func queueFull(q *queue, depth, limit, adds int64) *problem.Refusal {
	return problem.Refuse(problem.CodeQueueFull, "queue %q holds %d messages and its policy allows %d, so %d more do not fit; consume some or raise max_messages",
		q.subject, depth, limit, adds)
}
