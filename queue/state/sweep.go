package state

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/busq/busq/log/pack"
)

// Sweep brings one queue up to the entry's time, or answers Again.
type Sweep struct {
	Subject string
	// Budget is the work that it may do, from format 2. Zero is the most.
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
	s.catchUp(s.queue(w.Subject))
}

// catchUp is for a command that needs a queue to be exact. If the budget ends first, it asks for the command
// again and returns false.
func (s *step) catchUp(q *queue) bool {
	s.sweep(q)
	return !q.behind(s.now) || s.retryLater(q)
}

// canServe is for a command that needs only the messages that it touches to be current. From format 2, only a purge holds it up.
func (s *step) canServe(q *queue) bool {
	s.sweep(q)
	stalled := q.removing() || s.replayingFormat1() && q.behind(s.now)
	return !stalled || s.retryLater(q)
}

func (s *step) retryLater(q *queue) bool {
	s.result.Again, s.result.Behind = true, q.subject
	return false
}

// sweep finishes a queue's purge and applies its deadlines in order, as far as the budget goes.
func (s *step) sweep(q *queue) {
	if !q.behind(s.now) {
		return
	}
	if !s.replayingFormat1() {
		s.budget = max(s.budget, minBudget)
	}
	s.unattributed(func() {
		s.continuePurge(q)
		if s.finishClearing(q); q.removing() || !reached(q.due, s.now) {
			return
		}
		s.continueRetentionChange(q)
		var deadlines []dueEntry
		deadlines, q.due = s.dueEntries(newKey(q.project, tableDeadline).name(q.subject), q.due, s.now, &q.firstDeadline)
		through := s.now
		if !s.replayingFormat1() {
			through = earlier(s.now, q.due)
		}
		for _, deadline := range deadlines {
			if s.budget <= 0 {
				q.due = deadline.at
				break
			}
			s.budget--
			s.applyDeadlines(q, s.block(lastNumber(deadline.rest)), through)
		}
		if q.retentionChange.underWay() { // The queue stays due, so that ticks finish the change.
			q.due = earlier(q.due, s.now)
		}
	})
}

// unattributed records changes as nobody's doing.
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

// noteInsert forgets where an index's live entries begin, if one is being put beside that place.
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
		entries = append(entries, dueEntry{at, bytes.Clone(it.Key()[len(prefix)+8:])})
	}
	if len(entries) > 0 {
		*first = entries[0]
	}
	return entries, next
}
