package history

import "slices"

func (l *lane) handOut(c *Call) []*lane {
	if _, repeated := slices.BinarySearch(l.locks, c.Lock); repeated {
		if c.Result.Unknown || !l.stillHolds(c) {
			return nil
		}
		return []*lane{l}
	}
	var choices [][]int
	if c.Result.Unknown {
		l.choose(c, 0, nil, nil, &choices)
	} else if chosen, ok := l.chosen(c); ok {
		choices = append(choices, chosen)
	}
	var next []*lane
	for _, chosen := range choices {
		if l.fair(c, chosen) {
			next = append(next, l.deliver(c, chosen))
		}
	}
	return next
}

// stillHolds checks a lock that is repeated under its key.
func (l *lane) stillHolds(c *Call) bool {
	given := 0
	for i := range l.messages {
		m := &l.messages[i]
		if m.holder != c.Lock {
			continue
		}
		if slices.ContainsFunc(c.Result.Messages, func(s Sighting) bool { return s.Name == m.name && s.Attempts == m.attempts }) {
			if given++; !m.may(Locked, c) {
				return false
			}
		} else if m.must(Locked, c) {
			return false
		}
	}
	return given == len(c.Result.Messages)
}

// chosen finds the messages of an answer, which must be oldest first in each queue.
func (l *lane) chosen(c *Call) (chosen []int, ok bool) {
	last := map[string]int{}
	for _, seen := range c.Result.Messages {
		i := slices.IndexFunc(l.messages, func(m message) bool { return m.name == seen.Name })
		if i < 0 {
			return nil, false
		}
		m := &l.messages[i]
		if i < last[m.queue] || !m.in(c.Queue) || !m.may(Ready, c) || seen.Attempts != m.attempts+1 {
			return nil, false
		}
		chosen, last[m.queue] = append(chosen, i), i+1
	}
	return chosen, len(chosen) <= c.Max
}

// choose lists what a call of unknown outcome can have been handed. Once it has
// passed over a message that was certainly ready, that queue is closed to it.
func (l *lane) choose(c *Call, from int, chosen []int, closed []string, choices *[][]int) {
	for i := from; i < len(l.messages) && len(chosen) < c.Max; i++ {
		m := &l.messages[i]
		if !m.in(c.Queue) || !m.may(Ready, c) || slices.Contains(closed, m.queue) {
			continue
		}
		if !c.spared[m.name] {
			more := append(slices.Clip(chosen), i)
			*choices = append(*choices, more)
			l.choose(c, i+1, more, closed, choices)
		}
		if m.must(Ready, c) {
			closed = append(slices.Clip(closed), m.queue)
		}
	}
}

// fair reports whether no ready message was passed over. A single queue must
// fill the call as far as it can. A pattern may serve any of its queues, but
// may not come back empty while one has something.
func (l *lane) fair(c *Call, chosen []int) bool {
	exhaustive := len(chosen) == 0 || c.Queue != Both && len(chosen) < c.Max
	for i := range l.messages {
		m := &l.messages[i]
		if !m.in(c.Queue) || slices.Contains(chosen, i) || !m.must(Ready, c) {
			continue
		}
		if exhaustive || slices.ContainsFunc(chosen, func(j int) bool { return j > i && l.messages[j].queue == m.queue }) {
			return false
		}
	}
	return true
}

func (l *lane) deliver(c *Call, chosen []int) *lane {
	if len(chosen) == 0 {
		return l
	}
	next := l.clone()
	for _, i := range chosen {
		m := &next.messages[i]
		if m.state != Ready {
			next.now = max(next.now, m.due.earliest)
		}
		if c.Verb == Take {
			m.end()
			continue
		}
		m.become(Locked, c.after(c.Lease))
		m.holder = c.Lock
		m.attempts++
	}
	if c.Verb == Lock {
		at, _ := slices.BinarySearch(l.locks, c.Lock)
		next.locks = slices.Insert(slices.Clone(l.locks), at, c.Lock)
	}
	return next
}
