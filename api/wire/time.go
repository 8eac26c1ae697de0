package wire

import (
	"fmt"
	"strings"
	"time"
)

// A Time is written in RFC 3339, in UTC, with milliseconds. The zero Time is null.
type Time struct{ time.Time }

// TimeOf converts Unix milliseconds, where zero means no time.
func TimeOf(unixMilli int64) Time {
	if unixMilli == 0 {
		return Time{}
	}
	return Time{Time: time.UnixMilli(unixMilli).UTC()}
}

// ParseTime reads a time in RFC 3339. It takes a space for the '+' of an offset, which a query turns into one unless
// the caller escapes it.
func ParseTime(text string) (Time, error) {
	at, err := time.Parse(time.RFC3339, strings.ReplaceAll(text, " ", "+"))
	if err != nil {
		return Time{}, fmt.Errorf("%.40q is not an RFC 3339 time with an offset, as in 2026-01-31T12:00:00Z", text)
	}
	if at.IsZero() {
		at = at.Add(time.Millisecond) // the zero Time would mean that none was given
	}
	return Time{Time: at}, nil
}

// AppendJSON appends the time as a JSON string, or null.
func (t Time) AppendJSON(dst []byte) []byte {
	if t.IsZero() {
		return append(dst, "null"...)
	}
	// Go has a fast path for exactly RFC3339, but none for a fixed fraction.
	dst = t.UTC().AppendFormat(append(dst, '"'), time.RFC3339)
	milli := t.Nanosecond() / 1e6
	dst = dst[:len(dst)-len("Z")]
	return append(dst, '.', byte('0'+milli/100), byte('0'+milli/10%10), byte('0'+milli%10), 'Z', '"')
}

// MarshalJSON implements json.Marshaler.
func (t Time) MarshalJSON() ([]byte, error) { return t.AppendJSON(nil), nil }

// String is the time as it appears in JSON, or "never" for the zero Time.
func (t Time) String() string {
	if t.IsZero() {
		return "never"
	}
	quoted := t.AppendJSON(nil)
	return string(quoted[1 : len(quoted)-1])
}
