package state

import "github.com/busq/busq/log/pack"

// A State is a message's state as callers see it. Each is one bit, so a State can also be a set of states.
type State uint8

// These are the states, and the set of them all.
const (
	Ready State = 1 << iota
	Locked
	Delayed
	Dead
	AnyState = Ready | Locked | Delayed | Dead
)

// rankedReady is the index that lists a block with ranks while it has ready messages. Other blocks are listed under Ready.
const rankedReady = Dead << 1

// eachIndex lists the states by which a queue's blocks are indexed.
var eachIndex = [...]State{Ready, Locked, Delayed, Dead, rankedReady}

// public returns the state, as callers see it, of the messages that an index lists.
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

// A phase is a message's state as it is stored. Callers see two phases as Delayed. A message that is retrying holds up its
// entity or its ordered queue. One that is delayed by its push holds up nothing, and subscribers have not heard it yet.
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

// expires reports whether expiry applies to a message in this phase. Locked and dead messages outlast their expiry.
func (p phase) expires() bool { return p == ready || p == delayed || p == retrying }

// counters has the number of messages in each phase, and the bytes of them all.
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

// Counts has the number of messages in each state, and the bytes of their payloads and meta.
type Counts struct{ Ready, Locked, Delayed, Dead, Bytes int64 }

func (t *counters) counts() Counts {
	return Counts{Ready: t.in(Ready), Locked: t.in(Locked), Delayed: t.in(Delayed), Dead: t.in(Dead), Bytes: t.bytes}
}
