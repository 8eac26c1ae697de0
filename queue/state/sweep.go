package state

import "github.com/busq/busq/log/pack"

// Sweep brings one queue up to the entry's time.
type Sweep struct{ Subject string }

func (*Sweep) kind() commandKind { return kindSweep }

// Fields lists the fields in the log.
func (w *Sweep) Fields(c *pack.Codec) { pack.String(c, &w.Subject) }

func (w *Sweep) apply(s *step) { s.catchUp(s.queue(w.Subject)) }

// Tick lets time pass in a project: it sweeps the queues that are due, and
// trims old idempotency keys, outcomes and history. Effects.Due tells whether
// more is left.
type Tick struct{}

func (*Tick) kind() commandKind { return kindTick }

// Fields lists the fields in the log.
func (*Tick) Fields(*pack.Codec) {}

func (*Tick) apply(s *step) {
	s.trimKeys()
	s.trimHistoryByAge()
	if reached(s.project.timersDue, s.now) {
		s.flushQueues(s.tx) // the timers follow from the headers
		prefix := newKey(s.Project, tableTimer)
		var timers []dueEntry
		timers, s.project.timersDue = s.dueEntries(prefix, s.project.timersDue, s.now)
		for _, timer := range timers {
			if s.budget <= 0 {
				s.project.timersDue = timer.at
				break
			}
			s.catchUp(s.queue(string(timer.rest)))
			s.budget--
		}
	}
	s.trimOutcomes()
	s.result.Again = false
}

// A dueEntry is an entry of an index by time: that time, and the rest of its key.
type dueEntry struct {
	at   int64
	rest []byte
}

// dueEntries reads an index by time from one time through another, as far as
// the budget goes. It also returns the time of the next entry, or zero.
func (s *step) dueEntries(prefix key, from, through int64) (entries []dueEntry, next int64) {
	it := s.tx.Range(prefix.time(from), prefix.end())
	defer it.Close()
	for ok := it.First(); ok; ok = it.Next() {
		at := timeAt(it.Key(), len(prefix))
		if at > through || len(entries) >= s.budget {
			return entries, at
		}
		entries = append(entries, dueEntry{at, append([]byte(nil), it.Key()[len(prefix)+8:]...)})
	}
	return entries, 0
}

// catchUp finishes a queue's purge and applies its deadlines up to now. If the
// budget ends first, it asks for the command again and returns false.
func (s *step) catchUp(q *queue) bool {
	if !q.behind(s.now) {
		return true
	}
	s.continuePurge(q)
	if q.purging == 0 && reached(q.due, s.now) {
		var deadlines []dueEntry
		deadlines, q.due = s.dueEntries(newKey(q.project, tableDeadline).name(q.subject), q.due, s.now)
		for _, deadline := range deadlines {
			if s.budget <= 0 {
				q.due = deadline.at
				break
			}
			s.budget--
			s.advance(q, s.block(lastNumber(deadline.rest)))
		}
	}
	// What time did is nobody's doing, and comes before what the command does.
	by := s.By
	s.By = ""
	s.writeJournal()
	s.By = by
	s.result.Again = q.behind(s.now)
	return !s.result.Again
}
