package check

import "slices"

// handOut returns every state in which a take or a lock can leave the model.
func (model *pairModel) handOut(c *QueueCall) []*pairModel {
	if _, repeated := slices.BinarySearch(model.locks, c.Lock); repeated {
		if c.Result.Unknown || !model.stillHolds(c) {
			return nil
		}
		return []*pairModel{model}
	}
	var choices [][]int
	if c.Result.Unknown {
		model.choose(c, 0, nil, nil, &choices)
	} else if chosen, ok := model.chosen(c); ok {
		choices = append(choices, chosen)
	}
	var next []*pairModel
	for _, chosen := range choices {
		if model.fair(c, chosen) {
			next = append(next, model.deliver(c, chosen))
		}
	}
	return next
}

// stillHolds reports whether a lock that was repeated under its key returned exactly the messages that it still holds.
func (model *pairModel) stillHolds(c *QueueCall) bool {
	given := 0
	for i := range model.messages {
		m := &model.messages[i]
		if m.holder != c.Lock {
			continue
		}
		if slices.ContainsFunc(c.Result.Messages, func(s Sighting) bool { return s.Name == m.name && s.Attempts == m.attempts }) {
			given++
			if !m.may(Locked, c) {
				return false
			}
		} else if m.must(Locked, c) {
			return false
		}
	}
	return given == len(c.Result.Messages)
}

// chosen finds the messages of an answer, which must be oldest first in each queue.
func (model *pairModel) chosen(c *QueueCall) (chosen []int, ok bool) {
	last := map[string]int{}
	for _, seen := range c.Result.Messages {
		i := slices.IndexFunc(model.messages, func(m modelMessage) bool { return m.name == seen.Name })
		if i < 0 {
			return nil, false
		}
		m := &model.messages[i]
		if i < last[m.queue] || !m.in(c.Queue) || !m.may(Ready, c) || seen.Attempts != m.attempts+1 {
			return nil, false
		}
		chosen = append(chosen, i)
		last[m.queue] = i + 1
	}
	return chosen, len(chosen) <= c.Max
}

// choose lists what a call of unknown outcome can have been handed. Once it has
// passed over a message that was certainly ready, that queue is closed to it.
func (model *pairModel) choose(c *QueueCall, from int, chosen []int, closed []string, choices *[][]int) {
	for i := from; i < len(model.messages) && len(chosen) < c.Max; i++ {
		m := &model.messages[i]
		if !m.in(c.Queue) || !m.may(Ready, c) || slices.Contains(closed, m.queue) {
			continue
		}
		if !c.spared[m.name] {
			more := append(slices.Clip(chosen), i)
			*choices = append(*choices, more)
			model.choose(c, i+1, more, closed, choices)
		}
		if m.must(Ready, c) {
			closed = append(slices.Clip(closed), m.queue)
		}
	}
}

// fair reports whether no ready message was passed over. A single queue must
// fill the call as far as it can. A pattern may serve any of its queues, but
// may not come back empty while one has something.
func (model *pairModel) fair(c *QueueCall, chosen []int) bool {
	exhaustive := len(chosen) == 0 || c.Queue != Both && len(chosen) < c.Max
	for i := range model.messages {
		m := &model.messages[i]
		if !m.in(c.Queue) || slices.Contains(chosen, i) || !m.must(Ready, c) {
			continue
		}
		if exhaustive || slices.ContainsFunc(chosen, func(j int) bool { return j > i && model.messages[j].queue == m.queue }) {
			return false
		}
	}
	return true
}

func (model *pairModel) deliver(c *QueueCall, chosen []int) *pairModel {
	if len(chosen) == 0 {
		return model
	}
	next := model.clone()
	for _, i := range chosen {
		m := &next.messages[i]
		if m.state != Ready {
			next.now = max(next.now, m.due.earliest)
		}
		if c.Verb == VerbTake {
			m.end()
			continue
		}
		m.become(Locked, c.after(c.Lease))
		m.holder = c.Lock
		m.attempts++
	}
	if c.Verb == VerbLock {
		at, _ := slices.BinarySearch(model.locks, c.Lock)
		next.locks = slices.Insert(slices.Clone(model.locks), at, c.Lock)
	}
	return next
}
