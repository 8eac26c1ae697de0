package codec

import (
	"fmt"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue"
)

// A Span is the durations that an option or a field allows.
type Span struct{ least, most time.Duration }

const never = time.Duration(wire.Never)

var (
	AnyDelay    = Span{0, time.Duration(wire.MaxDuration)}
	AnyExpiry   = Span{time.Millisecond, never}
	AnyWait     = Span{0, wire.MaxWait}
	AnyTimeout  = Span{wire.MinRequestTimeout, wire.MaxRequestTimeout}
	AnyInterval = Span{wire.MinEvery, time.Duration(wire.MaxDuration)}
	AnyLease    = Span{wire.MinLease, wire.MaxLease}
)

// Parse reads a duration that the span allows.
func (s Span) Parse(text string) (time.Duration, error) {
	d, err := wire.ParseDuration(text)
	if err != nil {
		return 0, err
	}
	return time.Duration(d), s.Check(d)
}

// Check says why the span does not allow a duration, or is nil.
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

// StoredExpiry converts the way in which wire writes never to the queue's.
func StoredExpiry(expiry time.Duration) time.Duration {
	if expiry == never {
		return queue.Never
	}
	return expiry
}
