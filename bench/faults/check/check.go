// Package judge checks what clients saw of the features that format 2 adds. Each feature has a history of its own.
//
// A judge is sound: it accepts whatever a correct server could have answered, given that a call of unknown outcome may
// take effect at any time after its start, or never. The judges share no code with the server, and do no I/O.
package judge

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// ErrBroken means that no correct server could have given a history's answers.
var ErrBroken = errors.New("a promise was broken")

// A History is what the clients of one lane saw.
type History interface {
	// Judge is given the spans in which every node's clock was being stepped.
	Judge(clockSteps []Span) error
}

// A Span is a stretch of the clients' one monotonic clock.
type Span struct{ Start, End time.Duration }

func (s Span) precedes(other Span) bool { return s.End < other.Start }

func (s Span) followsAny(others []Span) bool {
	return slices.ContainsFunc(others, func(other Span) bool { return other.precedes(s) })
}

func (s Span) overlapsAny(others []Span) bool {
	return slices.ContainsFunc(others, func(other Span) bool { return !s.precedes(other) && !other.precedes(s) })
}

// An Outcome says whether a call took effect.
type Outcome string

// The outcomes.
const (
	Answered Outcome = "answered"
	Refused  Outcome = "refused"
	Unknown  Outcome = "unknown"
)

// A Call is one request, with all its repeats under one idempotency key.
type Call struct {
	Span
	Outcome Outcome
}

// A Push stores messages, whose names are never used again.
type Push struct {
	Call
	Names []string
	IDs   []string // if it was answered
}

// A Read lists a whole queue, perhaps in several pages.
type Read struct {
	Span
	Queue    string
	Messages []Message
}

// A Message is what an answer showed of one.
type Message struct {
	Name, ID, State, Entity string
	Priority                int
	Origin, FirstID         string
}

// positions gives each message's place in the queue. It fails if one is there twice.
func (r Read) positions() (map[string]int, error) {
	positions := make(map[string]int, len(r.Messages))
	for i, m := range r.Messages {
		if _, twice := positions[m.Name]; twice {
			return nil, broken("%s holds %s twice", r.Queue, m.Name)
		}
		positions[m.Name] = i
	}
	return positions, nil
}

func broken(format string, arguments ...any) error {
	return fmt.Errorf("%w: %s", ErrBroken, fmt.Sprintf(format, arguments...))
}
