package check

import "slices"

// step returns every state in which the call, with its result, can leave the model.
func (model *pairModel) step(c *QueueCall) []*pairModel {
	var next []*pairModel
	if c.Result.Unknown {
		next = append(next, model)
	}
	switch {
	case c.latest() < model.now:
		// The call ended before the model's present, so it cannot take effect here.
	case c.Verb == VerbTake || c.Verb == VerbLock:
		next = append(next, model.handOut(c)...)
	default:
		for _, fork := range model.fork(c) {
			if fork.apply(c) {
				next = append(next, fork)
			}
		}
	}
	return next
}

// apply changes the model, and reports whether the call's result is the right one.
func (model *pairModel) apply(c *QueueCall) bool {
	switch c.Verb {
	case VerbPush, VerbRequest:
		return model.push(c)
	case VerbDelete, VerbExtend, VerbRelease:
		return model.settle(c)
	case VerbReply:
		return model.reply(c)
	case VerbRemove:
		return model.remove(c)
	case VerbPurge:
		return model.purge(c)
	case VerbRedrive:
		return model.redrive(c)
	case VerbPeek, VerbGet:
		return model.peek(c)
	case VerbCount:
		return model.count(c)
	case VerbOutcome:
		return model.outcome(c)
	}
	return false
}

func (c *QueueCall) answered(code string) bool { return c.Result.Unknown || c.Result.Code == code }

func (c *QueueCall) counted(least, most int) bool {
	return c.Result.Unknown || c.Result.Code == "" && least <= c.Result.Count && c.Result.Count <= most
}

func (model *pairModel) push(c *QueueCall) bool {
	if model.find(c.Drafts[0].Name) != nil {
		return c.answered("") // Only a repeat under an idempotency key pushes a name again.
	}
	if slices.ContainsFunc(c.Holds, func(h Hold) bool { return !model.holds(h) }) {
		return c.answered("lock_lost")
	}
	if !c.answered("") {
		return false
	}
	for _, h := range c.Holds {
		model.find(h.Name).end()
	}
	for i, draft := range c.Drafts {
		m := modelMessage{name: draft.Name, queue: draft.Queue, state: Ready, due: noDeadline, expiry: noDeadline}
		m.request = c.Verb == VerbRequest
		if draft.Delay > 0 {
			m.become(Delayed, c.after(draft.Delay))
		}
		if draft.Expiry > 0 {
			m.expiry = c.after(draft.Expiry)
		}
		model.messages = append(model.messages, m)
		if !c.Result.Unknown {
			last := &model.lastID[slices.Index(PairQueues[:], draft.Queue)]
			if c.Result.IDs[i] <= *last {
				return false
			}
			*last = c.Result.IDs[i]
		}
	}
	return true
}

func (model *pairModel) settle(c *QueueCall) bool {
	failed := make([]bool, len(c.Holds))
	for i, h := range c.Holds {
		m := model.find(h.Name)
		switch {
		case !model.holds(h):
			failed[i] = m == nil || c.Verb != VerbDelete || m.state != gone
		case c.Verb == VerbDelete:
			m.end()
		case c.Verb == VerbExtend:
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

func (m *modelMessage) release(c *QueueCall) {
	m.holder = ""
	switch {
	case c.Dead:
		m.become(Dead, noDeadline)
	case c.Delay > 0:
		m.become(Delayed, c.after(c.Delay))
	default:
		m.become(Ready, noDeadline)
	}
}

func (model *pairModel) reply(c *QueueCall) bool {
	h := c.Holds[0]
	m := model.find(h.Name)
	if model.holds(h) && m.request {
		m.end()
		m.answer = h.Lock
	}
	if m != nil && m.answer == h.Lock {
		return c.answered("")
	}
	return c.answered("lock_lost")
}

func (model *pairModel) remove(c *QueueCall) bool {
	m := model.find(c.Name)
	switch {
	case m == nil || m.state == gone:
		return c.answered("not_found")
	case c.Result.Code == "locked":
		return !c.Force && m.may(Locked, c)
	case !c.Force && m.state == Locked:
		if !m.due.mayHavePassed(c) {
			return false
		}
		model.now = max(model.now, m.due.earliest)
	}
	m.end()
	return c.answered("")
}

func (model *pairModel) purge(c *QueueCall) bool {
	least := 0
	most := 0
	for i := range model.messages {
		if m := &model.messages[i]; m.in(c.Queue) && m.state != gone && (m.state == Dead || !c.Dead) {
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

func (model *pairModel) redrive(c *QueueCall) bool {
	count := 0
	for i := range model.messages {
		if m := &model.messages[i]; m.in(c.Queue) && m.state == Dead {
			m.state = Ready
			m.attempts = 0
			count++
		}
	}
	return c.counted(count, count)
}
