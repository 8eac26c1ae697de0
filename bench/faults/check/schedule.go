package check

import (
	"slices"
	"time"
)

// Schedule is the history of one schedule with an interval.
type Schedule struct {
	// Span lasts from before the schedule was made until after it was deleted.
	Span
	Every time.Duration
	// Runs are what reads of the schedule said about its last run.
	Runs []ScheduleRun
	// Pushed has the due time of each message in its queue, oldest first, once the schedule is gone.
	Pushed []time.Time
}

// A ScheduleRun is a due time that the schedule says it has dealt with, and the next due time.
type ScheduleRun struct {
	Due, Next time.Time
	Refused   bool
}

// Judge requires that no due time is pushed twice, and that each one that the schedule reported is pushed. It allows
// gaps, since after an outage or a step of the clocks the schedule pushes once for all the runs that it missed.
func (h *Schedule) Judge(clockSteps []ClockStep) error {
	for _, run := range h.Runs {
		if !run.Refused && !slices.ContainsFunc(h.Pushed, run.Due.Equal) {
			return broken("the run for %v was reported, and not pushed", run.Due)
		}
	}
	// After a step back the schedule goes on at once by the corrected clock, so its due times start again.
	stepsBack := slices.DeleteFunc(slices.Clone(clockSteps), func(step ClockStep) bool { return step.By > 0 })
	if h.overlapsStep(stepsBack) {
		return nil
	}
	for i := 1; i < len(h.Pushed); i++ {
		if gap := h.Pushed[i].Sub(h.Pushed[i-1]); gap < h.Every || gap%h.Every != 0 {
			return broken("the run for %v came after that for %v, in a schedule of every %v", h.Pushed[i], h.Pushed[i-1], h.Every)
		}
	}
	for _, run := range h.Runs {
		if run.Next.Sub(run.Due) != h.Every {
			return broken("after the run for %v the next was due at %v, in a schedule of every %v", run.Due, run.Next, h.Every)
		}
	}
	return nil
}
