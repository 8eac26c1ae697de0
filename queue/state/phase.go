package state

import "github.com/busq/busq/log/pack"

// A State is where a message stands, as callers see it. States combine into
// sets with |.
type State uint8

// The states.
const (
	Ready State = 1 << iota
	Locked
	Delayed
	Dead
	AnyState = Ready | Locked | Delayed | Dead
)

// rankedReady stands in for Ready in the index of a block that has ranks.
const rankedReady = Dead << 1

// eachIndex lists the states by which a queue's blocks are indexed.
var eachIndex = [...]State{Ready, Locked, Delayed, Dead, rankedReady}

// public returns the state of the messages in an index.
func (s State) public() State {
	if s == rankedReady {
		return Ready
	}
	return s
}

var stateNames = map[State]string{Ready: "ready", Locked: "locked", Delayed: "delayed", Dead: "dead", AnyState: "all"}

func (s State) String() string { return stateNames[s] }

// ParseState reads a state's name, or "all".
func ParseState(name string) (State, bool) {
	for state, known := range stateNames {
		if known == name {
			return state, true
		}
	}
	return 0, false
}

// A phase is a state as stored. Two phases look delayed to callers: a retry
// blocks an ordered queue, and a delayed push is yet to be announced.
type phase uint8

const (
	gone phase = iota
	ready
	locked
	delayed
	retrying
	dead
	phases
)

func (p phase) state() State {
	return [phases]State{ready: Ready, locked: Locked, delayed: Delayed, retrying: Delayed, dead: Dead}[p]
}

// expires reports whether a message in this phase ends with its expiry.
func (p phase) expires() bool { return p == ready || p == delayed || p == retrying }

// counters count messages by phase, and their bytes.
type counters struct {
	messages [phases]int64
	bytes    int64
}

func (t *counters) Fields(c *pack.Codec) {
	for p := ready; p < phases; p++ {
		pack.Int(c, &t.messages[p])
	}
	pack.Int(c, &t.bytes)
}

func (t *counters) add(p phase, messages int64, size uint32) {
	if p != gone {
		t.messages[p] += messages
		t.bytes += messages * int64(size)
	}
}

func (t *counters) include(other *counters) {
	for p := range phases {
		t.messages[p] += other.messages[p]
	}
	t.bytes += other.bytes
}

// in counts the messages in a set of states.
func (t *counters) in(states State) (count int64) {
	for p := ready; p < phases; p++ {
		if p.state()&states != 0 {
			count += t.messages[p]
		}
	}
	return count
}

// Counts are the messages in each state, and the bytes of their payloads and meta.
type Counts struct{ Ready, Locked, Delayed, Dead, Bytes int64 }

func (t *counters) counts() Counts {
	return Counts{t.in(Ready), t.in(Locked), t.in(Delayed), t.in(Dead), t.bytes}
}
