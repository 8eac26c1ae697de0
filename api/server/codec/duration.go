package codec

import (
	"fmt"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue"
)

// A Span is the range of durations that an option or a field allows.
type Span struct{ least, most time.Duration }

const never = time.Duration(wire.Never)

// The ranges of the API's durations.
var (
	AnyDelay    = Span{least: 0, most: time.Duration(wire.MaxDuration)}
	AnyExpiry   = Span{least: time.Millisecond, most: never}
	AnyWait     = Span{least: 0, most: wire.MaxWait}
	AnyTimeout  = Span{least: wire.MinRequestTimeout, most: wire.MaxRequestTimeout}
	AnyInterval = Span{least: wire.MinEvery, most: time.Duration(wire.MaxDuration)}
	AnyLease    = Span{least: wire.MinLease, most: wire.MaxLease}
	AnyOverlap  = Span{least: 0, most: wire.MaxOverlap}
)

// Parse reads a duration that the span allows.
func (s Span) Parse(text string) (time.Duration, error) {
	d, err := wire.ParseDuration(text)
	if err != nil {
		return 0, err
	}
	return time.Duration(d), s.Check(d)
}

// Check returns an error if the duration is outside the span.
func (s Span) Check(d wire.Duration) error {
	switch {
	case s.least <= time.Duration(d) && time.Duration(d) <= s.most:
		return nil
	case s.most == never:
		return fmt.Errorf("%q is too short; give at least %s, or never", d, wire.Duration(s.least))
	default:
		return fmt.Errorf("%q is out of range; give %s to %s", d, wire.Duration(s.least), wire.Duration(s.most))
	}
}

// ClusterTime converts a time that a caller gave to cluster time. It is zero only for the zero Time.
func ClusterTime(at wire.Time, skew int64) int64 {
	if at.IsZero() {
		return 0
	}
	return max(at.UnixMilli()+skew, 1)
}

// StoredExpiry converts an expiry to the queue's form, which has another value for never.
func StoredExpiry(expiry time.Duration) time.Duration {
	if expiry == never {
		return queue.Never
	}
	return expiry
}
