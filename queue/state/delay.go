package state

// Messages with scattered delays become ready in an order that has nothing to do with where they are stored. If each had
// a block of its own, every delay, lock and delete would be a random read and a set of index writes.
//
// From format 3 the delayed messages of one push therefore share blocks, and a sweep that visits a block ends every delay
// in it that is due. The further a queue falls behind, the more messages each visit releases, so it soon keeps up.
// Ordered queues and ranked messages are left out, because their deadlines must be applied strictly in order.

// canShareBlock reports whether a draft can be stored in the block that another draft begins.
func (n *intake) canShareBlock(first, next *Draft) bool {
	if next.sharesBlockWith(first) {
		return true
	}
	bothDelayed := first.Delay > 0 && next.Delay > 0
	if !bothDelayed || !n.format3InForce() || first.ranked() || next.ranked() || n.bySubject[first.Subject].rules.Ordered {
		return false
	}
	withSameDelay := *next
	withSameDelay.Delay = first.Delay
	return withSameDelay.sharesBlockWith(first)
}

// sweepLimit returns the time through which a sweep applies a block's deadlines. earliestLeft is the first deadline of
// the blocks that the sweep will not reach, or zero.
func (s *step) sweepLimit(q *queue, b *block, earliestLeft int64) int64 {
	if s.replayingFormat1() || s.format3InForce() && b.ranks == nil && !s.rules(q).Ordered {
		return s.now
	}
	return earlier(s.now, earliestLeft)
}
