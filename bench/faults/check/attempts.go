package check

import (
	"slices"
	"time"
)

// Attempts is the history of messages that have a max_run, and whose workers report progress, also with stale receipts.
// No message is deleted or dies.
type Attempts struct {
	MaxRun     time.Duration
	Locks      []Attempt
	Extensions []Extension
	// Observations lists what locks and status calls showed.
	Observations []Observation
}

// An Attempt is a message that a lock was handed. Its times are the server's.
type Attempt struct {
	Span
	Name                  string
	Number                int
	Lease                 time.Duration
	LockedUntil, RunUntil time.Time
}

// An Extension is a call that renews the lock of an attempt, and stores a progress that no other call has.
type Extension struct {
	Call
	Attempt     Attempt
	Progress    string
	LockedUntil time.Time
}

// An Observation is a message as a call showed it. LockedIn is the number of the attempt that held it then, or zero.
type Observation struct {
	Span
	Name, Progress string
	LockedIn       int
}

// Judge requires that no attempt outlasts max_run, and that a message's progress is the latest that a holder of its lock stored.
func (h *Attempts) Judge(clockSteps []ClockStep) error {
	for _, a := range h.Locks {
		if a.RunUntil.Sub(a.LockedUntil) != h.MaxRun-min(a.Lease, h.MaxRun) {
			return broken("at %v, %s was locked for %v until %v, with a max_run of %v that ends at %v",
				a.Start, a.Name, a.Lease, a.LockedUntil, h.MaxRun, a.RunUntil)
		}
	}
	for _, e := range h.Extensions {
		if e.Outcome != Answered {
			continue
		}
		// A step back of the clocks shifts the times that a node shows, once it has applied that step. So after one, the times in
		// two answers cannot be compared.
		steady := !slices.ContainsFunc(clockSteps, func(step ClockStep) bool { return step.By < 0 && !e.precedes(step.Span) })
		if steady && e.LockedUntil.After(e.Attempt.RunUntil) || h.surelyOver(e.Attempt, e.Span) {
			return broken("at %v, the lock on %s was extended past its max_run", e.Start, e.Attempt.Name)
		}
		if h.overtaken(e) {
			return broken("at %v, the lock on %s was extended after the next attempt had begun", e.Start, e.Attempt.Name)
		}
	}
	for _, s := range h.Observations {
		outlasts := func(a Attempt) bool { return a.Name == s.Name && a.Number == s.LockedIn && h.surelyOver(a, s.Span) }
		if slices.ContainsFunc(h.Locks, outlasts) {
			return broken("at %v, %s was still locked past its max_run", s.Start, s.Name)
		}
		if err := h.judgeProgress(s); err != nil {
			return err
		}
	}
	return nil
}

func (h *Attempts) surelyOver(a Attempt, when Span) bool {
	return a.End+h.MaxRun+lateSlack < when.Start
}

// overtaken reports whether a later attempt had been handed the message before an extension began.
func (h *Attempts) overtaken(e Extension) bool {
	return slices.ContainsFunc(h.Locks, func(a Attempt) bool {
		return a.Name == e.Attempt.Name && a.Number > e.Attempt.Number && a.precedes(e.Span)
	})
}

func (h *Attempts) judgeProgress(s Observation) error {
	// source is the call that stored the progress. For no progress it stands for the push, which came before every other call.
	source := Extension{Call: Call{Outcome: Answered}}
	if s.Progress != "" {
		i := slices.IndexFunc(h.Extensions, func(e Extension) bool { return e.Progress == s.Progress && e.Attempt.Name == s.Name })
		if i >= 0 {
			source = h.Extensions[i]
		}
		if i < 0 || source.Outcome == Refused || s.precedes(source.Span) || h.overtaken(source) {
			return broken("at %v, %s had the progress %s, which no holder of its lock had stored", s.Start, s.Name, s.Progress)
		}
	}
	for _, e := range h.Extensions {
		later := e.Attempt.Number > source.Attempt.Number || source.Outcome == Answered && source.precedes(e.Span)
		if e.Attempt.Name == s.Name && e.Outcome == Answered && later && e.precedes(s.Span) {
			return broken("at %v, %s had the progress %q, and had lost the later %s", s.Start, s.Name, s.Progress, e.Progress)
		}
	}
	return nil
}
