package history

import (
	"slices"
	"time"
)

// A message is kept as it was last known to be. Lapses and expiry are not steps
// of their own: each call asks which states the message can have reached by then.
type message struct {
	name, queue string
	state       string
	due, expiry deadline
	attempts    int
	holder      string // the lock whose receipt holds
	request     bool
	answer      string
}

// A lane is the model's state. It is never changed once it has been returned.
type lane struct {
	messages []message // in push order
	locks    []string  // those that have locked something, sorted
	lastID   [2]string // by queue
	// now is a moment that has certainly passed. It keeps a call of unknown
	// outcome, which has no end, from taking over a lease that has hours to run.
	now time.Duration
}

func (l *lane) equal(other *lane) bool {
	return l.now == other.now && l.lastID == other.lastID &&
		slices.Equal(l.messages, other.messages) && slices.Equal(l.locks, other.locks)
}

func (l *lane) clone() *lane {
	next := *l
	next.messages = slices.Clone(l.messages)
	return &next
}

// find returns nil for a message that has not been pushed.
func (l *lane) find(name string) *message {
	for i := range l.messages {
		if l.messages[i].name == name {
			return &l.messages[i]
		}
	}
	return nil
}

func (l *lane) holds(h Hold) bool {
	m := l.find(h.Name)
	return m != nil && m.holder == h.Lock
}

func (m *message) in(queue string) bool { return queue == Both || queue == m.queue }

func (m *message) become(state string, due deadline) { m.state, m.due = state, due }

func (m *message) end() { *m = message{name: m.name, queue: m.queue, state: gone} }

// may reports whether the message can be in a state at the call's moment.
func (m *message) may(state string, c *Call) bool {
	if m.state == gone || m.state == Dead {
		return state == m.state
	}
	free := m.state == Ready || m.due.mayHavePassed(c)
	switch state {
	case Ready:
		return free && !m.expiry.hasPassed(c)
	case gone:
		return m.expiry.mayHavePassed(c) && (free || m.state == Delayed)
	default:
		return state == m.state && !m.due.hasPassed(c)
	}
}

func (m *message) must(state string, c *Call) bool {
	for _, other := range []string{Ready, Locked, Delayed, Dead, gone} {
		if m.may(other, c) != (other == state) {
			return false
		}
	}
	return true
}

// see records that the message was found in a state, if it can have been.
func (m *message) see(state string, c *Call) bool {
	if !m.may(state, c) {
		return false
	}
	if state == gone && m.state != gone {
		m.end()
	} else if state == Ready {
		m.become(Ready, noDeadline)
	}
	return true
}

// fork returns copies of the lane, one for each way in which the messages that
// the call names may or may not have expired.
func (l *lane) fork(c *Call) []*lane {
	lanes := []*lane{l.clone()}
	for _, h := range append(slices.Clip(c.Holds), Hold{Name: c.Name}) {
		m := l.find(h.Name)
		if m == nil || m.state == gone || !m.may(gone, c) {
			continue
		}
		for _, kept := range lanes {
			if !m.must(gone, c) {
				lanes = append(lanes, kept.clone())
			}
			kept.find(h.Name).end()
		}
	}
	return lanes
}
