package state

import "github.com/busq/busq/queue/state/stats"

// These are the reasons that the queue itself gives for a message's death.
const (
	reasonLapsed  = "lease lapsed"
	reasonExpired = "expired"
	reasonMaxRun  = "max_run exceeded"
)

// finish removes a message, records how it ended, and tells the asker if it was a queued request.
func (s *step) finish(q *queue, b *block, i int, how eventType) {
	s.recordEnd(how, b, i, "")
	s.discard(q, b, i, how)
}

// discard is finish for a caller that records the history itself.
func (s *step) discard(q *queue, b *block, i int, how eventType) {
	s.concludeUnanswered(b, how)
	s.end(q, b, i, how)
}

// requeue handles a message whose lock has ended without a delete. Unless it is cancelled or replaced, dies or has expired,
// it becomes ready at readyAt. Death is checked before expiry, so that an expiry never hides a failure.
func (s *step) requeue(q *queue, b *block, i int, next slot, readyAt int64, dies bool) {
	b.slots[i].attempts = next.attempts // If the message ends here, its status shows them.
	switch {
	case s.endsAsCancelled(b, i):
		s.finish(q, b, i, eventCancelled)
	case s.replaced(q, b, i):
		s.finish(q, b, i, eventReplaced)
	case dies:
		s.markDead(q, b, i, next)
	case reached(b.expiry(i), s.now):
		s.expire(q, b, i, next)
	case readyAt > s.now:
		next.phase = retrying
		next.due = readyAt
		s.setSlot(q, b, i, next)
	default:
		s.makeReady(q, b, i, next)
	}
}

// expire handles a message that has reached its expiry. One that has been dead is dead again, with the attempts in next,
// because somebody chose to save it and must be able to see that it was never handled. Any other is removed.
func (s *step) expire(q *queue, b *block, i int, next slot) {
	if next.phase == delayed && reached(next.due, s.now) { // it would have been ready by now, had its queue not been behind
		s.noteNewest(q, b, i, b.pushedAt)
	}
	if next.beenDead {
		next.reason = reasonExpired
		s.markDead(q, b, i, next)
		return
	}
	s.result.Effects.Expired++
	s.countMessages(q, stats.Expired, 1)
	s.finish(q, b, i, eventExpired)
}

// markDead makes a message dead, with the attempts and the reason in next.
func (s *step) markDead(q *queue, b *block, i int, next slot) {
	next.phase = dead
	next.serial = 0
	next.runUntil = 0
	next.due = 0
	s.record(eventDead, b, i, next.reason)
	s.countMessages(q, stats.Died, 1)
	s.concludeDead(b)
	s.setSlot(q, b, i, next)
}

// makeReady makes a message ready, with the attempts and the reason in next.
func (s *step) makeReady(q *queue, b *block, i int, next slot) {
	next.phase = ready
	next.due = 0
	s.setSlot(q, b, i, next)
}

// lapse handles a lock whose lease has ended. The retry delay counts from the end of the lease, so it does not matter
// how late this runs.
func (s *step) lapse(q *queue, b *block, i int) {
	if b.slots[i].run != notInRun {
		s.lapseRun(q, b, i)
		return
	}
	next := b.slots[i]
	rules := s.retryRules(q, b, next.declared)
	dies := rules.exhausted(next.attempts)
	cause := ""
	if next.ranOutOfTime() {
		cause = reasonMaxRun
		next.reason = reasonMaxRun
	} else if dies && s.format3InForce() {
		next.reason = reasonLapsed
	}
	s.record(eventLapsed, b, i, cause)
	s.countAttempt(q, b, i, stats.Failed)
	s.requeue(q, b, i, next, after(next.due, s.spreadRetry(rules.retryDelay(next.attempts), b.id(i))), dies)
}

// applyDeadlines expires a block's messages, and ends the leases and delays that were due by the time through.
func (s *step) applyDeadlines(q *queue, b *block, through int64) {
	s.followRetention(q, b)
	var contents body
	announcing := false
	changed, entities := 0, len(s.touchedEntities)
	for i, current := range b.slots {
		switch {
		case current.phase == locked && reached(current.due, through):
			s.lapse(q, b, i)
		case current.phase.expires() && s.isBelowCancelled(b):
			s.cancel(q, b, i)
		case current.phase.expires() && reached(b.expiry(i), s.now):
			s.expire(q, b, i, current)
		case current.phase.expires() && reached(current.due, through):
			if current.phase == delayed {
				announcing = true
				newest := s.noteNewest(q, b, i, b.pushedAt)
				isValue := newest && s.rules(q).Retain
				if isValue && s.hearsValues(q) {
					s.announceLateValue(b, i)
				}
				if contents == nil && s.hasListeners(b, b.announceMode) {
					contents = s.body(b)
				}
				if contents != nil {
					s.announce(b, b.announceMode, isValue, i, contents[i])
				}
			}
			s.makeReady(q, b, i, current)
		default:
			continue
		}
		changed++
	}
	s.chargeRanks(b, changed, entities)
	if announcing {
		// Every node charges for reading the body, whether or not it had to, so that all spend their budgets alike.
		s.budget -= b.bodyBytes / budgetBytes
	}
	if states, _, _ := b.summarize(); states != 0 && reached(b.shrinkAt, s.now) {
		s.shrink(b)
	}
	s.save(q, b)
}

// dropExpired expires a block's messages that are due to, and reports whether there were any. A command calls it before it
// uses a block, because the queue may be behind with its deadlines.
func (s *step) dropExpired(q *queue, b *block) (dropped bool) {
	return s.dropExpiredIn(q, b, 0, len(b.slots))
}

// dropExpiredIn is dropExpired for a range of the block's slots.
func (s *step) dropExpiredIn(q *queue, b *block, from, to int) (dropped bool) {
	s.followRetention(q, b)
	if !reached(b.expiresAt, s.now) || !reached(b.indexedDeadline, s.now) {
		return false
	}
	expired, entities := 0, len(s.touchedEntities)
	s.unattributed(func() {
		for i := from; i < to; i++ {
			if b.slots[i].phase.expires() && reached(b.expiry(i), s.now) {
				expired++
				s.expire(q, b, i, b.slots[i])
			}
		}
	})
	if expired > 0 {
		s.save(q, b)
		s.chargeRanks(b, expired, entities)
	}
	return expired > 0
}
