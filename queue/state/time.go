package state

import "time"

// Times in this package are Unix milliseconds of cluster time, and zero means "never" or "none".

// Never is the expiry of a message that stays until it is consumed.
const Never time.Duration = -1

// after returns the time at which a duration ends, rounded up to a millisecond.
func after(start int64, d time.Duration) int64 {
	if d%time.Millisecond > 0 {
		start++
	}
	return start + d.Milliseconds()
}

// earlier returns the earlier of two deadlines, either of which may be zero for none.
func earlier(a, b int64) int64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// reached reports whether a deadline has come. A deadline of zero never comes.
func reached(deadline, now int64) bool { return deadline != 0 && deadline <= now }
