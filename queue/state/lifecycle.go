package state

// finish ends a message. Its asker, if it has one, learns how.
func (s *step) finish(q *queue, b *block, i int, how eventType) {
	s.record(how, b, i, "")
	s.discard(q, b, i, how)
}

// discard is finish without the history.
func (s *step) discard(q *queue, b *block, i int, how eventType) {
	s.concludeUnanswered(b, how)
	s.setSlot(q, b, i, slot{})
}

// requeue decides where a message goes when its lock ends without a delete.
// Death comes before expiry, so that a failure is never hidden by one.
func (s *step) requeue(q *queue, b *block, i int, next slot, readyAt int64, dies bool) {
	switch {
	case s.replaced(q, b, i):
		s.finish(q, b, i, eventReplaced)
		return
	case dies:
		next.phase, next.serial, next.due = dead, 0, 0
		s.record(eventDead, b, i, next.reason)
		s.concludeUnanswered(b, eventDead)
	case reached(b.expiry(i), s.now):
		s.finish(q, b, i, eventExpired)
		return
	case readyAt > s.now:
		next.phase, next.due = retrying, readyAt
	default:
		next.phase, next.due = ready, 0
	}
	s.setSlot(q, b, i, next)
}

// applyDeadlines expires a block's messages, and ends the leases and delays that were due by a time. Each wait
// counts from the deadline before it, so it does not matter how late this runs.
func (s *step) applyDeadlines(q *queue, b *block, through int64) {
	s.followRetention(q, b)
	var contents body
	announcing := false
	for i, current := range b.slots {
		switch {
		case current.phase == locked && reached(current.due, through):
			var rules Rules
			if !current.declared {
				rules = s.rules(q)
			}
			s.record(eventLapsed, b, i, "")
			s.requeue(q, b, i, current, after(current.due, rules.retryDelay(current.attempts)), rules.exhausted(current.attempts))
		case current.phase.expires() && reached(b.expiry(i), s.now):
			s.finish(q, b, i, eventExpired)
		case current.phase.expires() && reached(current.due, through):
			if current.phase == delayed {
				announcing = true
				if contents == nil && s.hasListeners(b) {
					contents = s.body(b)
				}
				if contents != nil {
					s.announce(b, b.announceMode, false, i, contents[i])
				}
			}
			current.phase, current.due = ready, 0
			s.setSlot(q, b, i, current)
		}
	}
	if announcing {
		s.budget -= b.bodyBytes / budgetBytes
	}
	if states, _, _ := b.summarize(); states != 0 && reached(b.shrinkAt, s.now) {
		s.shrink(b)
	}
	s.save(q, b)
}

// dropExpired keeps a queue that is behind from serving a block's expired messages, and reports whether it held any.
func (s *step) dropExpired(q *queue, b *block) (dropped bool) {
	s.followRetention(q, b)
	if !reached(b.expiresAt, s.now) || !reached(b.indexedDeadline, s.now) {
		return false
	}
	s.unattributed(func() {
		for i := range b.slots {
			if b.slots[i].phase.expires() && reached(b.expiry(i), s.now) {
				dropped = true
				s.finish(q, b, i, eventExpired)
			}
		}
	})
	if dropped {
		s.save(q, b)
	}
	return dropped
}
