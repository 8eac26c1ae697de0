package wire

import "github.com/busq/busq/log/limits"

// A Duration is written 250ms, 30s, 10m, 1h30m or 7d, or "never". It is a whole
// number of milliseconds. A *Duration also serves as a command-line flag.
type Duration = limits.Duration

const (
	// Never is an expiry that does not come.
	Never = limits.Never
	// MaxDuration, a hundred years, is the longest duration short of Never.
	MaxDuration = limits.MaxDuration
)

// ParseDuration reads a duration, or "never". Numbers may have a fraction, as
// in 1.5s; the result is rounded to a millisecond, but only zero gives zero.
func ParseDuration(text string) (Duration, error) { return limits.ParseDuration(text) }
