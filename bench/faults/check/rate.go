package check

import "time"

// Rate is the history of a queue that may hand out Count messages in any window of length Per.
type Rate struct {
	Count int
	Per   time.Duration
	// HandOuts leaves out the calls of unknown outcome, which could only raise a window's count.
	HandOuts []HandOut
}

// A HandOut is a take or a lock that got Count messages.
type HandOut struct {
	Span
	Count int
}

// Judge counts the calls that lay wholly within a window, for the window that starts with each call.
func (h *Rate) Judge(clockSteps []ClockStep) error {
	for _, first := range h.HandOuts {
		window := Span{Start: first.Start, End: first.Start + h.Per - earlySlack}
		count := 0
		for _, c := range h.HandOuts {
			if window.Start <= c.Start && c.End <= window.End {
				count += c.Count
			}
		}
		if count > h.Count && !window.overlapsStep(clockSteps) {
			return broken("%d messages went out from %v to %v, at a rate of %d/%v", count, window.Start, window.End, h.Count,
				h.Per)
		}
	}
	return nil
}
