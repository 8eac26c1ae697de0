package wire

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A Rate is the most hand-outs in any stretch of time of one length, written 10/1s or 500/1h. A *Rate also serves as a
// command-line flag.
type Rate struct {
	Count int64
	Per   Duration
}

// Limits on a Rate.
const (
	MaxRateCount = 1_000_000_000
	MaxRatePer   = Duration(366 * 24 * time.Hour)
)

// ParseRate reads a count, a slash and a duration.
func ParseRate(text string) (Rate, error) {
	countText, perText, _ := strings.Cut(text, "/")
	count, badCount := strconv.ParseInt(countText, 10, 64)
	per, badPer := ParseDuration(perText)
	if badCount != nil || badPer != nil || count < 1 || count > MaxRateCount || per <= 0 || per > MaxRatePer {
		return Rate{}, fmt.Errorf("%.40q is not a rate: give a count from 1 to %d, a slash and a duration from 1ms to %s, as in 10/1s",
			text, MaxRateCount, MaxRatePer)
	}
	return Rate{Count: count, Per: per}, nil
}

// String writes what ParseRate reads. The zero Rate is empty.
func (r Rate) String() string {
	if r == (Rate{}) {
		return ""
	}
	return fmt.Sprintf("%d/%s", r.Count, r.Per)
}

// Set parses a flag's value.
func (r *Rate) Set(text string) (err error) {
	*r, err = ParseRate(text)
	return err
}

// Type names the flag's kind in help.
func (*Rate) Type() string { return "rate" }

// MarshalText implements encoding.TextMarshaler.
func (r Rate) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Rate) UnmarshalText(text []byte) error { return r.Set(string(text)) }
