// Package history judges what clients saw of a cluster.
//
// A history is the calls made on one lane: a pair of queues that no other
// history touches. Linearize searches for an order of the calls that a single
// queue server could have produced. Conserve is a second, independent judge that
// follows each message alone. Neither shares code with the server, and neither
// does any I/O.
package history

import (
	"fmt"
	"math"
	"time"
)

// A Verb is a kind of call.
type Verb string

// The verbs. Push covers batches, with and without receipts to delete.
const (
	Push    Verb = "push"
	Request Verb = "request"
	Take    Verb = "take"
	Lock    Verb = "lock"
	Delete  Verb = "delete"
	Extend  Verb = "extend"
	Release Verb = "release"
	Reply   Verb = "reply"
	Remove  Verb = "remove"
	Purge   Verb = "purge"
	Redrive Verb = "redrive"
	Peek    Verb = "peek"
	Get     Verb = "get"
	Count   Verb = "count"
	Outcome Verb = "outcome"
)

// Reads reports whether the verb changes nothing.
func (v Verb) Reads() bool { return v == Peek || v == Get || v == Count || v == Outcome }

// Queues are the last segments of a lane's two subjects.
var Queues = [2]string{"a", "b"}

// Both stands for the pattern that matches both of a lane's queues.
const Both = "*"

// The states of a message, in the API's words, and one more for its end.
const (
	Ready   = "ready"
	Locked  = "locked"
	Delayed = "delayed"
	Dead    = "dead"
	gone    = "gone"
)

// A Draft is a message to push. Its Name is its payload, and is never reused.
type Draft struct {
	Name, Queue   string
	Delay, Expiry time.Duration
}

// A Hold stands for a receipt: a message's name, and the name of the lock.
type Hold struct{ Name, Lock string }

// A Sighting is a message in an answer.
type Sighting struct {
	Name, ID, State string
	Attempts        int
}

// A Call is one HTTP request that was not certainly refused.
type Call struct {
	Client     int
	Node       string
	Start, End time.Duration // on one monotonic clock
	Verb       Verb

	Queue  string
	Drafts []Draft
	Holds  []Hold
	Name   string // the message of a Remove, Get or Outcome
	Lock   string // names a Lock; repeats under one key share it
	Max    int
	Lease  time.Duration
	Delay  time.Duration
	Dead   bool // Release to the dead, or Purge only them
	Force  bool
	// Repeatable marks a call that a node may itself repeat after an election.
	Repeatable bool
	// Leap is how far cluster time may step forward before the call's deadlines fall.
	Leap time.Duration

	Result Result
	// unseen marks a node's first attempt at a repeatable call: its outcome is unknown, but it ended with the call.
	unseen bool
	// spared is what a hand-out of unknown outcome cannot have got.
	spared map[string]bool
}

// A Result is a call's answer.
type Result struct {
	// Unknown means that the call may take effect, at any time after its start.
	Unknown  bool
	Code     string // the problem's code, or empty
	IDs      []string
	Messages []Sighting
	Failed   []bool // one for each hold
	Count    int
	Counts   map[string]int
	Answer   string // a request's answer: the name of the lock that replied
}

func (c *Call) String() string {
	return fmt.Sprintf("%s by client %d through %s from %v to %v", c.Verb, c.Client, c.Node, c.Start, c.End)
}

func (c *Call) succeeded() bool { return !c.Result.Unknown && c.Result.Code == "" }

const (
	never = time.Duration(math.MaxInt64)
	// Cluster time may be this far ahead of the clients' clock after an election,
	// or this far behind it after an outage.
	earlySlack = 250 * time.Millisecond
	lateSlack  = 5 * time.Second
)

// latest is the last moment at which the call can have taken effect.
func (c *Call) latest() time.Duration {
	if c.Result.Unknown && !c.unseen {
		return never
	}
	return c.End
}

// A deadline falls somewhere in a window, since its call's moment is not known.
type deadline struct{ earliest, latest time.Duration }

var noDeadline = deadline{never, never}

func (c *Call) after(wait time.Duration) deadline {
	d := deadline{c.Start + wait - earlySlack - c.Leap, never}
	if c.latest() != never {
		d.latest = c.End + wait + lateSlack
	}
	return d
}

func (d deadline) mayHavePassed(c *Call) bool { return d != noDeadline && d.earliest <= c.latest() }
func (d deadline) hasPassed(c *Call) bool     { return d.latest < c.Start }
