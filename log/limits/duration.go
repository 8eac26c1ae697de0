package limits

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// A Duration is written 250ms, 30s, 10m, 1h30m or 7d, or "never". It is a whole
// number of milliseconds. A *Duration also serves as a command-line flag.
type Duration time.Duration

const (
	// Never is an expiry that does not come.
	Never Duration = math.MaxInt64
	// MaxDuration, a hundred years, is the longest duration short of Never.
	MaxDuration = Duration(36500 * day)

	day = 24 * time.Hour
)

var units = [...]struct {
	name string
	size time.Duration
}{{"d", day}, {"h", time.Hour}, {"m", time.Minute}, {"s", time.Second}, {"ms", time.Millisecond}}

// ParseDuration reads a duration, or "never". Numbers may have a fraction, as
// in 1.5s; the result is rounded to a millisecond, but only zero gives zero.
func ParseDuration(text string) (Duration, error) {
	switch text {
	case "0":
		return 0, nil
	case "never":
		return Never, nil
	}
	var nanoseconds float64
	for rest := text; ; {
		afterNumber := strings.TrimLeft(rest, "0123456789.")
		afterUnit := strings.TrimLeft(afterNumber, "dhms")
		number, err := strconv.ParseFloat(rest[:len(rest)-len(afterNumber)], 64)
		size := unitSize(afterNumber[:len(afterNumber)-len(afterUnit)])
		if err != nil || size == 0 {
			return 0, fmt.Errorf("%.40q is not a duration: give a number and a unit, as in 250ms, 30s, 10m, 1h30m or 7d", text)
		}
		nanoseconds += number * float64(size)
		rest = afterUnit
		if rest == "" {
			break
		}
	}
	if nanoseconds > float64(MaxDuration) {
		return 0, fmt.Errorf("%.40q is too long: the most is %s", text, MaxDuration)
	}
	milliseconds := math.Round(nanoseconds / float64(time.Millisecond))
	if milliseconds == 0 && nanoseconds > 0 {
		milliseconds = 1
	}
	return Duration(time.Duration(milliseconds) * time.Millisecond), nil
}

func unitSize(name string) time.Duration {
	for _, unit := range units {
		if unit.name == name {
			return unit.size
		}
	}
	return 0
}

// String writes what ParseDuration reads. One day is 24h, and more are in days.
func (d Duration) String() string {
	left := time.Duration(d).Round(time.Millisecond)
	switch {
	case d == Never:
		return "never"
	case d == 0:
		return "0s"
	case d < 0:
		return time.Duration(d).String()
	case left == 0:
		return "1ms"
	case left == day:
		return "24h"
	}
	var text []byte
	for _, unit := range units {
		if left >= unit.size {
			text = append(strconv.AppendInt(text, int64(left/unit.size), 10), unit.name...)
			left %= unit.size
		}
	}
	return string(text)
}

// Set parses a flag's value.
func (d *Duration) Set(text string) (err error) {
	*d, err = ParseDuration(text)
	return err
}

// Type names the flag's kind in help.
func (*Duration) Type() string { return "duration" }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalJSON accepts a string, or the number 0, which needs no unit.
func (d *Duration) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	return d.Set(strings.Trim(string(data), `"`))
}
