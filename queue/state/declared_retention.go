package state

import "github.com/busq/busq/log/pack"

// SQS's retention period belongs to the queue, not to the message, so changing it changes the expiry of messages that are
// already stored. From format 3, a block of messages that were sent through SQS is marked underRetention.
//
// A block stores its expiry, because the index of deadlines is built from it. A change of the period therefore starts a walk
// over the queue's blocks, which sweeps continue within their budgets. The queue serves meanwhile. A block that the walk has
// not reached is brought up to date before any of its messages is expired, so raising the period saves a backlog at once.

// A retentionChange is the progress of that walk. It is zero when no walk is under way.
type retentionChange struct {
	// next and through are the numbers of the first and the last block that are left to visit.
	next, through uint64
}

func (r *retentionChange) Fields(c *pack.Codec) {
	pack.Uint(c, &r.next)
	pack.Uint(c, &r.through)
}

func (r *retentionChange) underWay() bool { return r.through != 0 }

// retentionEnd returns when a message that was sent at some time expires under the declaration, or zero for never.
func (d *Declaration) retentionEnd(sentAt int64) int64 {
	if d.Expiry <= 0 {
		return 0
	}
	return after(sentAt, d.Expiry)
}

// sentInFormat2 reports whether a block looks as if it was sent through SQS before format 3, which did not mark such blocks.
// A native push of that time can have the same expiry by chance, so callers use the answer only to keep messages for longer.
func (s *step) sentInFormat2(d *Declaration, b *block) bool {
	storedSince := s.format3InForce() && b.number >= s.project.firstFormat3Block
	return !storedSince && d.format2Expiry > 0 && b.expiresAt == after(b.pushedAt, d.format2Expiry)
}

// takesRetention reports whether a block in the queue of one declaration should now expire at another time, which a
// retention period has set.
func (s *step) takesRetention(d *Declaration, b *block, expiresAt int64) bool {
	return b.underRetention || s.sentInFormat2(d, b) && (expiresAt == 0 || expiresAt > b.expiresAt)
}

func (s *step) startRetentionChange(q *queue) {
	if q.empty() {
		return
	}
	q.retentionChange = retentionChange{next: 1, through: s.project.lastBlock}
	q.due = earlier(q.due, s.now)
	s.sweep(q)
}

// continueRetentionChange spends up to half of the budget on the walk, and leaves the rest for the queue's deadlines.
func (s *step) continueRetentionChange(q *queue) {
	change := &q.retentionChange
	if !change.underWay() {
		return
	}
	limit := max(s.budget/2, 1)
	for visited, number := range blocksOf(s.tx, q, nil, AnyState, change.next, limit+1) {
		if number > change.through {
			break
		}
		if visited == limit {
			change.next = number
			return
		}
		s.budget--
		s.followRetention(q, s.block(number))
	}
	*change = retentionChange{}
}

// followRetention gives a block the expiry that follows from its queue's retention period, if that period is being changed.
func (s *step) followRetention(q *queue, b *block) {
	if !q.retentionChange.underWay() {
		return
	}
	declaration := s.declaration(q)
	expiresAt := declaration.retentionEnd(b.pushedAt)
	if expiresAt == b.expiresAt || !s.takesRetention(declaration, b, expiresAt) {
		return
	}
	b.underRetention = true
	b.expiresAt = expiresAt
	s.save(q, b)
}

// carryRetention decides the expiry of a message that a dead-letter move or a move task takes from block b to the declared
// queue that its draft names. A message that was sent through SQS comes under the retention period of its new queue.
// Any other keeps the expiry that it has.
func (s *step) carryRetention(b *block, draft *Draft) {
	expiresAt := s.declaration(s.queue(draft.Subject)).retentionEnd(draft.Past.pushedAt)
	if s.format3InForce() {
		draft.ignoresPolicy = s.takesRetention(s.declaration(s.queue(b.subject)), b, expiresAt)
	} else if expiresAt != 0 {
		draft.Past.ExpiresAt = expiresAt
	}
}

// startRetention marks a new block whose messages were sent through SQS, and gives it its queue's retention period.
func (s *step) startRetention(q *queue, b *block, first *Draft) {
	if first.ignoresPolicy && s.format3InForce() {
		b.underRetention = true
		b.expiresAt = s.declaration(q).retentionEnd(b.pushedAt)
	}
}
