package codec

import (
	"fmt"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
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

// Time's error follows the name of what was read.
func ParseTime(text string, skew int64) (int64, error) {
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return 0, fmt.Errorf("is %.40q; it must be an RFC 3339 time with an offset, as in 2026-01-31T12:00:00Z", text)
	}
	return max(at.UnixMilli()+skew, 1), nil
}

func CheckHops(hops int) error {
	if hops > wire.MaxHops {
		return problem.New(wire.CodeHopLimit, "the message has made %d hops and the most is %d, so it was dropped; look for receivers that answer each other", hops, wire.MaxHops)
	}
	return nil
}

// StoredExpiry converts the way in which wire writes never to the queue's.
func StoredExpiry(expiry time.Duration) time.Duration {
	if expiry == never {
		return queue.Never
	}
	return expiry
}
