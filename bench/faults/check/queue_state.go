package check

import (
	"slices"
	"time"
)

// A modelMessage is a message as it was last known to be. Lapses and expiry are not steps
// of their own: each call asks which states the message can have reached by then.
type modelMessage struct {
	name, queue string
	state       string
	due, expiry deadline
	attempts    int
	holder      string // holder is the lock whose receipt is valid.
	request     bool
	answer      string
}

// A pairModel is the state of the model of two queues. It is never changed once it has been returned.
type pairModel struct {
	messages []modelMessage // messages are in the order of their pushes.
	locks    []string       // locks names the lock calls that got a message, sorted.
	lastID   [2]string      // lastID is each queue's highest message id.
	// now is a moment that has certainly passed. It keeps a call of unknown
	// outcome, which has no end, from taking over a lease that has hours to run.
	now time.Duration
}

func (model *pairModel) equal(other *pairModel) bool {
	return model.now == other.now && model.lastID == other.lastID &&
		slices.Equal(model.messages, other.messages) && slices.Equal(model.locks, other.locks)
}

func (model *pairModel) clone() *pairModel {
	next := *model
	next.messages = slices.Clone(model.messages)
	return &next
}

// find returns nil for a message that has not been pushed.
func (model *pairModel) find(name string) *modelMessage {
	for i := range model.messages {
		if model.messages[i].name == name {
			return &model.messages[i]
		}
	}
	return nil
}

func (model *pairModel) holds(h Hold) bool {
	m := model.find(h.Name)
	return m != nil && m.holder == h.Lock
}

func (m *modelMessage) in(queue string) bool { return queue == Both || queue == m.queue }

func (m *modelMessage) become(state string, due deadline) {
	m.state = state
	m.due = due
}

func (m *modelMessage) end() { *m = modelMessage{name: m.name, queue: m.queue, state: gone} }

// may reports whether the message can be in a state at the call's moment.
func (m *modelMessage) may(state string, c *QueueCall) bool {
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

// must reports whether the given state is the only one that the message can be in at the call's moment.
func (m *modelMessage) must(state string, c *QueueCall) bool {
	for _, other := range []string{Ready, Locked, Delayed, Dead, gone} {
		if m.may(other, c) != (other == state) {
			return false
		}
	}
	return true
}

// see records that the message was found in a state, and reports whether that is possible.
func (m *modelMessage) see(state string, c *QueueCall) bool {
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

// fork returns copies of the model, one for each way in which the messages that
// the call names may or may not have expired.
func (model *pairModel) fork(c *QueueCall) []*pairModel {
	forks := []*pairModel{model.clone()}
	for _, h := range append(slices.Clip(c.Holds), Hold{Name: c.Name}) {
		m := model.find(h.Name)
		if m == nil || m.state == gone || !m.may(gone, c) {
			continue
		}
		for _, kept := range forks {
			if !m.must(gone, c) {
				forks = append(forks, kept.clone())
			}
			kept.find(h.Name).end()
		}
	}
	return forks
}
