// Package check judges what the clients of a fault run saw. Each kind of lane has a history type of its own here.
//
// A judge is sound: it accepts whatever a correct server could have answered, given that a call of unknown outcome may
// take effect at any time after its start, or never. The judges share no code with the server, and do no I/O.
package check

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

const (
	// never is later than every moment of a run.
	never = time.Duration(math.MaxInt64)
	// earlySlack is how far cluster time may be ahead of the clients' clock after an election.
	earlySlack = 250 * time.Millisecond
	// lateSlack is how far cluster time may be behind the clients' clock after an outage.
	lateSlack = 5 * time.Second
	// searchLimit bounds the search for an order of one history's calls, which usually takes milliseconds.
	searchLimit = 20 * time.Second
)

var (
	// ErrBroken means that no correct server could have given a history's answers.
	ErrBroken = errors.New("a promise was broken")
	// ErrUndecided means that the search for an order of the calls gave up, which proves nothing either way.
	ErrUndecided = errors.New("the search for a linearization gave up")
)

// A History is what the clients of one lane saw.
type History interface {
	// Judge returns an error unless a correct server could have given the answers.
	Judge(clockSteps []ClockStep) error
}

// A Span is a stretch of the clients' one monotonic clock.
type Span struct{ Start, End time.Duration }

func (s Span) precedes(other Span) bool { return s.End < other.Start }

func (s Span) followsAny(others []Span) bool {
	return slices.ContainsFunc(others, func(other Span) bool { return other.precedes(s) })
}

// A ClockStep is a change to the wall clock of every node. Cluster time followed it at some moment within Span.
type ClockStep struct {
	Span
	// By is the size of the step, which is negative for a step back.
	By time.Duration
}

func (s Span) overlapsStep(steps []ClockStep) bool {
	return slices.ContainsFunc(steps, func(step ClockStep) bool { return !s.precedes(step.Span) && !step.precedes(s) })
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
	IDs   []string // IDs is set if the push was answered.
}

// A Read lists a whole queue, perhaps in several pages.
type Read struct {
	Span
	Queue    string
	Messages []Message
}

// A Message is what an answer showed of one message.
type Message struct {
	Name, ID, State, Entity string
	Priority                int
	Origin, FirstID, Reason string
	By                      string
}

// positions gives each message's place in the queue. It fails if a message is there twice.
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

// positionsIn returns the positions of the messages in each of the reads.
func positionsIn(reads []Read) ([]map[string]int, error) {
	all := make([]map[string]int, len(reads))
	for i, read := range reads {
		positions, err := read.positions()
		if err != nil {
			return nil, err
		}
		all[i] = positions
	}
	return all, nil
}
