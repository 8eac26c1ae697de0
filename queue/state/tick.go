package state

import (
	"cmp"

	"github.com/busq/busq/log/pack"
)

// Tick lets time pass in a project: it sweeps the queues that are due, and
// trims old idempotency keys, outcomes and history. Effects.Due tells whether
// more is left.
type Tick struct {
	// Budget is the work that the command may do. Zero means stepBudget.
	Budget int
}

func (*Tick) kind() commandKind { return kindTick }

// Fields lists the fields in the log.
func (t *Tick) Fields(c *pack.Codec) {
	if c.Since(2, t.Budget != 0) {
		pack.Int(c, &t.Budget)
	}
}

func (t *Tick) apply(s *step) {
	s.budget = cmp.Or(t.Budget, stepBudget)
	var forCopies int
	if s.project.fanOut.queuesLeft > 0 {
		forCopies = s.budget / 2
		s.budget -= forCopies
	}
	var forCancelling int
	if !s.project.cancelLine.empty() {
		forCancelling = s.budget / 2
		s.budget -= forCancelling
	}
	s.trimKeys()
	s.trimHistoryByAge()
	if reached(s.project.timersDue, s.now) {
		s.flushQueues(s.tx) // Writing the headers brings the index of timers up to date.
		if !s.replayingFormat1() {
			s.sweepFairly()
		} else {
			s.project.timersDue = s.sweepTimers(s.project.timersDue, s.now, &s.project.firstTimer)
		}
	}
	s.trimOutcomes()
	s.trimWindows()
	s.budget = max(s.budget, 0) + forCancelling
	s.continueCancelling()
	s.budget = max(s.budget, 0) + forCopies
	s.continueFanOut()
}

// sweepFairly gives the queues that have fallen due since the last tick the first half of the budget, so that
// they are on time however far behind the others are.
func (s *step) sweepFairly() {
	p := s.project
	through := s.now
	if p.timersDue <= p.tickedAt && p.tickedAt < s.now {
		kept := s.budget / 2
		s.budget -= kept
		s.sweepTimers(p.tickedAt+1, s.now, new(dueEntry))
		s.budget = max(s.budget, 0) + kept
		through = p.tickedAt
	}
	p.timersDue = s.sweepTimers(p.timersDue, through, &p.firstTimer)
	p.tickedAt = s.now
}

// sweepTimers sweeps the queues whose timers lie between two times, and shares the budget among them. It returns the
// time of the first timer that it did not reach.
func (s *step) sweepTimers(from, through int64, first *dueEntry) (next int64) {
	timers, next := s.dueEntries(newKey(s.Project, tableTimer), from, through, first)
	for i, timer := range timers {
		if s.budget <= 0 {
			return timer.at
		}
		var others int // This part of the budget is held back for the later queues.
		if !s.replayingFormat1() {
			others = s.budget - s.budget/(len(timers)-i)
		}
		s.budget -= others
		s.sweep(s.queue(string(timer.rest)))
		s.budget += others - 1
	}
	return next
}
