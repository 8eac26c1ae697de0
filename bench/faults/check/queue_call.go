package check

import (
	"fmt"
	"time"
)

// A Verb is a kind of call.
type Verb string

// The verbs. VerbPush covers batches, with and without receipts to delete.
const (
	VerbPush    Verb = "push"
	VerbRequest Verb = "request"
	VerbTake    Verb = "take"
	VerbLock    Verb = "lock"
	VerbDelete  Verb = "delete"
	VerbExtend  Verb = "extend"
	VerbRelease Verb = "release"
	VerbReply   Verb = "reply"
	VerbRemove  Verb = "remove"
	VerbPurge   Verb = "purge"
	VerbRedrive Verb = "redrive"
	VerbPeek    Verb = "peek"
	VerbGet     Verb = "get"
	VerbCount   Verb = "count"
	VerbOutcome Verb = "outcome"
)

// Reads reports whether the verb changes nothing.
func (v Verb) Reads() bool {
	return v == VerbPeek || v == VerbGet || v == VerbCount || v == VerbOutcome
}

// PairQueues are the last segments of a lane's two subjects.
var PairQueues = [2]string{"a", "b"}

// Both stands for the pattern that matches both of a lane's queues.
const Both = "*"

// The states of a message, in the API's words, and gone for a message that has ended.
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

// A QueueCall is one HTTP request on a pair of queues that was not certainly refused.
type QueueCall struct {
	Span
	Client int
	Node   string
	Verb   Verb

	Queue  string
	Drafts []Draft
	Holds  []Hold
	Name   string // Name is the message of a remove, a get or a read of an outcome.
	Lock   string // Lock names a lock call. Its repeats under one idempotency key share the name.
	Max    int
	Lease  time.Duration
	Delay  time.Duration
	// Spread means that Delay is the policy's retry delay, which the server lengthens by up to a fifth.
	Spread bool
	Dead   bool // Dead means that a release makes its messages dead, or that a purge removes only dead messages.
	Force  bool
	// Repeatable marks a call that a node may itself repeat after an election.
	Repeatable bool
	// Leap is how far cluster time may step forward before the call's deadlines fall.
	Leap time.Duration

	Result Result
	// unseen marks a node's first attempt at a repeatable call. Its outcome is unknown, but it ended with the call.
	unseen bool
	// spared names the messages that a take or a lock of unknown outcome cannot have got.
	spared map[string]bool
}

// A Result is a call's answer.
type Result struct {
	// Unknown means that the call may take effect, at any time after its start.
	Unknown  bool
	Code     string // Code is the problem's code, or empty after a success.
	IDs      []string
	Messages []Sighting
	Failed   []bool // Failed says for each of the call's holds whether it was lost.
	Count    int
	Counts   map[string]int
	Answer   string // Answer is the reply to a request, which is the name of the lock that replied.
}

func (c *QueueCall) String() string {
	return fmt.Sprintf("%s by client %d through %s from %v to %v", c.Verb, c.Client, c.Node, c.Start, c.End)
}

func (c *QueueCall) succeeded() bool { return !c.Result.Unknown && c.Result.Code == "" }

// latest is the last moment at which the call can have taken effect.
func (c *QueueCall) latest() time.Duration {
	if c.Result.Unknown && !c.unseen {
		return never
	}
	return c.End
}

// A deadline falls somewhere in a window, since the moment at which its call took effect is not known.
type deadline struct{ earliest, latest time.Duration }

var noDeadline = deadline{earliest: never, latest: never}

// after returns the deadline that falls wait after the call took effect.
func (c *QueueCall) after(wait time.Duration) deadline {
	d := deadline{earliest: c.Start + wait - earlySlack - c.Leap, latest: never}
	if c.Spread {
		wait += wait / 5
	}
	if c.latest() != never {
		d.latest = c.End + wait + lateSlack
	}
	return d
}

func (d deadline) mayHavePassed(c *QueueCall) bool {
	return d != noDeadline && d.earliest <= c.latest()
}
func (d deadline) hasPassed(c *QueueCall) bool { return d.latest < c.Start }
