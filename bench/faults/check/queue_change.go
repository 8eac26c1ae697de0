package history

import "slices"

// step returns every state in which the call, with its result, can leave l.
func (l *lane) step(c *Call) []*lane {
	var next []*lane
	if c.Result.Unknown {
		next = append(next, l)
	}
	switch {
	case c.latest() < l.now:
	case c.Verb == Take || c.Verb == Lock:
		next = append(next, l.handOut(c)...)
	default:
		for _, fork := range l.fork(c) {
			if fork.apply(c) {
				next = append(next, fork)
			}
		}
	}
	return next
}

// apply changes l, and reports whether the call's result is the right one.
func (l *lane) apply(c *Call) bool {
	switch c.Verb {
	case Push, Request:
		return l.push(c)
	case Delete, Extend, Release:
		return l.settle(c)
	case Reply:
		return l.reply(c)
	case Remove:
		return l.remove(c)
	case Purge:
		return l.purge(c)
	case Redrive:
		return l.redrive(c)
	case Peek, Get:
		return l.peek(c)
	case Count:
		return l.count(c)
	case Outcome:
		return l.outcome(c)
	}
	return false
}

func (c *Call) answered(code string) bool { return c.Result.Unknown || c.Result.Code == code }

func (c *Call) counted(least, most int) bool {
	return c.Result.Unknown || c.Result.Code == "" && least <= c.Result.Count && c.Result.Count <= most
}

func (l *lane) push(c *Call) bool {
	if l.find(c.Drafts[0].Name) != nil {
		return c.answered("") // only a key brings a name back
	}
	if slices.ContainsFunc(c.Holds, func(h Hold) bool { return !l.holds(h) }) {
		return c.answered("lock_lost")
	}
	if !c.answered("") {
		return false
	}
	for _, h := range c.Holds {
		l.find(h.Name).end()
	}
	for i, draft := range c.Drafts {
		m := message{name: draft.Name, queue: draft.Queue, state: Ready, due: noDeadline, expiry: noDeadline, request: c.Verb == Request}
		if draft.Delay > 0 {
			m.become(Delayed, c.after(draft.Delay))
		}
		if draft.Expiry > 0 {
			m.expiry = c.after(draft.Expiry)
		}
		l.messages = append(l.messages, m)
		if !c.Result.Unknown {
			last := &l.lastID[slices.Index(Queues[:], draft.Queue)]
			if c.Result.IDs[i] <= *last {
				return false
			}
			*last = c.Result.IDs[i]
		}
	}
	return true
}

func (l *lane) settle(c *Call) bool {
	failed := make([]bool, len(c.Holds))
	for i, h := range c.Holds {
		m := l.find(h.Name)
		switch {
		case !l.holds(h):
			failed[i] = m == nil || c.Verb != Delete || m.state != gone
		case c.Verb == Delete:
			m.end()
		case c.Verb == Extend:
			m.become(Locked, c.after(c.Lease))
		default:
			m.release(c)
		}
	}
	if !slices.Contains(failed, false) {
		return c.answered("lock_lost")
	}
	return c.Result.Unknown || c.Result.Code == "" && slices.Equal(failed, c.Result.Failed)
}

func (m *message) release(c *Call) {
	m.holder = ""
	switch {
	case c.Dead:
		m.become(Dead, noDeadline)
		m.request = false
	case c.Delay > 0:
		m.become(Delayed, c.after(c.Delay))
	default:
		m.become(Ready, noDeadline)
	}
}

func (l *lane) reply(c *Call) bool {
	h := c.Holds[0]
	m := l.find(h.Name)
	if l.holds(h) && m.request {
		m.end()
		m.answer = h.Lock
	}
	if m != nil && m.answer == h.Lock {
		return c.answered("")
	}
	return c.answered("lock_lost")
}

func (l *lane) remove(c *Call) bool {
	m := l.find(c.Name)
	switch {
	case m == nil || m.state == gone:
		return c.answered("not_found")
	case c.Result.Code == "locked":
		return !c.Force && m.may(Locked, c)
	case !c.Force && m.state == Locked:
		if !m.due.mayHavePassed(c) {
			return false
		}
		l.now = max(l.now, m.due.earliest)
	}
	m.end()
	return c.answered("")
}

func (l *lane) purge(c *Call) bool {
	least, most := 0, 0
	for i := range l.messages {
		if m := &l.messages[i]; m.in(c.Queue) && m.state != gone && (m.state == Dead || !c.Dead) {
			if !m.may(gone, c) {
				least++
			}
			if !m.must(gone, c) {
				most++
			}
			m.end()
		}
	}
	return c.counted(least, most)
}

func (l *lane) redrive(c *Call) bool {
	count := 0
	for i := range l.messages {
		if m := &l.messages[i]; m.in(c.Queue) && m.state == Dead {
			m.state, m.attempts = Ready, 0
			count++
		}
	}
	return c.counted(count, count)
}
