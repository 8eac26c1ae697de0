package state

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/busq/busq/log/pack"
)

// Sweep brings one queue up to the entry's time, or answers Again.
type Sweep struct {
	// Subject names the queue, or is PendingCopies.
	Subject string
	// Budget is the work that the command may do. Zero means stepBudget.
	Budget int
}

func (*Sweep) kind() commandKind { return kindSweep }

// Fields lists the fields in the log.
func (w *Sweep) Fields(c *pack.Codec) {
	pack.String(c, &w.Subject)
	if c.Since(2, w.Budget != 0) {
		pack.Int(c, &w.Budget)
	}
}

func (w *Sweep) apply(s *step) {
	s.budget = cmp.Or(w.Budget, stepBudget)
	if w.Subject != PendingCopies {
		s.catchUp(s.queue(w.Subject))
		return
	}
	s.continueFanOut()
	if s.project.fanOut.queuesLeft > 0 {
		s.result.Again = true
		s.result.Behind = PendingCopies
	}
}

// catchUp applies all of a queue's overdue deadlines, for a command that needs the queue to be exact. If the budget
// runs out first, it asks for the command to be proposed again, and returns false.
func (s *step) catchUp(q *queue) bool {
	s.sweep(q)
	if q.behind(s.now) {
		return s.retryLater(q)
	}
	return true
}

// canServe is catchUp for a command that needs only the messages which it touches to be current. Such a command waits
// only while a purge or a replace is deleting.
func (s *step) canServe(q *queue) bool {
	s.sweepOnce(q)
	if q.removing() || s.replayingFormat1() && q.behind(s.now) {
		return s.retryLater(q)
	}
	return true
}

// sweepOnce is sweep for a command that may come to one queue many times, such as once for each receipt. Each sweep is
// given minBudget, so sweeping every time would do work that no estimate has counted. Before format 3 it did.
func (s *step) sweepOnce(q *queue) {
	if !q.behind(s.now) || s.swept[q] && s.format3InForce() {
		return
	}
	if s.swept == nil {
		s.swept = map[*queue]bool{}
	}
	s.swept[q] = true
	// A command may also come to thousands of queues. Those past its limit are left to ticks.
	s.storeOwedCopies(q)
	s.overdraft += max(minBudget-s.budget, 0)
	if s.overdraft > maxOverdraft && s.format3InForce() {
		return
	}
	s.sweep(q)
}

// retryLater asks for the command to be proposed again once a queue has caught up. It always returns false.
func (s *step) retryLater(q *queue) bool {
	s.result.Again = true
	s.result.Behind = q.subject
	return false
}

// sweep finishes a queue's purge and applies its deadlines in order, as far as the budget goes.
func (s *step) sweep(q *queue) {
	if !q.behind(s.now) {
		return
	}
	s.storeOwedCopies(q)
	if !s.replayingFormat1() {
		s.budget = max(s.budget, minBudget)
	}
	s.unattributed(func() {
		s.continuePurge(q)
		s.finishClearing(q)
		if q.removing() || !reached(q.due, s.now) {
			return
		}
		s.continueRetentionChange(q)
		var deadlines []dueEntry
		deadlines, q.due = s.dueEntries(newKey(q.project, tableDeadline).name(q.subject), q.due, s.now, &q.firstDeadline)
		earliestLeft := q.due
		for _, deadline := range deadlines {
			if s.budget <= 0 {
				q.due = deadline.at
				break
			}
			s.budget--
			b := s.block(lastNumber(deadline.rest))
			s.applyDeadlines(q, b, s.sweepLimit(q, b, earliestLeft))
		}
		if q.retentionChange.underWay() { // The queue stays due, so that ticks finish the change.
			q.due = earlier(q.due, s.now)
		}
	})
}

// unattributed makes changes that history attributes to no token.
func (s *step) unattributed(change func()) {
	s.writeJournal()
	by := s.By
	s.By = ""
	change()
	s.writeJournal()
	s.By = by
}

// A dueEntry is an entry of an index by time: that time, and the rest of its key.
type dueEntry struct {
	at   int64
	rest []byte
}

// noteInsert forgets where an index's live entries begin, if a new entry has the same time and so may sort earlier.
func (first *dueEntry) noteInsert(at int64) {
	if at == first.at {
		*first = dueEntry{}
	}
}

// dueEntries reads an index by time from one time through another, as far as the budget goes. It also returns the
// time of the next entry, or zero.
//
// first is where the last read found the index to begin, and is kept in memory only. When a great many entries
// share a time, it spares each read a walk over all that were deleted before.
func (s *step) dueEntries(prefix key, from, through int64, first *dueEntry) (entries []dueEntry, next int64) {
	start := slices.Clip(prefix).time(from)
	if first.at == from {
		start = append(start, first.rest...)
	}
	it := s.tx.Range(start, prefix.end())
	defer it.Close()
	for ok := it.First(); ok; ok = it.Next() {
		at := timeAt(it.Key(), len(prefix))
		if at > through || len(entries) >= s.budget {
			next = at
			break
		}
		entries = append(entries, dueEntry{at: at, rest: bytes.Clone(it.Key()[len(prefix)+8:])})
	}
	if len(entries) > 0 {
		*first = entries[0]
	}
	return entries, next
}
