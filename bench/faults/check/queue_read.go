package check

// peek checks the answer of a peek, or of a get, which is a peek at one message.
func (model *pairModel) peek(c *QueueCall) bool {
	seen := c.Result.Messages
	for i := range model.messages {
		m := &model.messages[i]
		if !m.in(c.Queue) || c.Verb == VerbGet && m.name != c.Name {
			continue
		}
		state := gone
		if len(seen) > 0 && seen[0].Name == m.name {
			if seen[0].Attempts != m.attempts {
				return false
			}
			state = seen[0].State
			seen = seen[1:]
		}
		if !m.see(state, c) {
			return false
		}
	}
	return len(seen) == 0
}

func (model *pairModel) count(c *QueueCall) bool {
	for _, state := range []string{Ready, Locked, Delayed, Dead} {
		least := 0
		most := 0
		for i := range model.messages {
			if m := &model.messages[i]; m.in(c.Queue) && m.may(state, c) {
				most++
				if m.must(state, c) {
					least++
				}
			}
		}
		if got := c.Result.Counts[state]; got < least || got > most {
			return false
		}
	}
	return true
}

func (model *pairModel) outcome(c *QueueCall) bool {
	switch m := model.find(c.Name); {
	case m == nil:
		return c.Result.Code == "not_found"
	case m.request && m.state != Dead || m.answer != "":
		return c.Result.Code == "" && c.Result.Answer == m.answer
	default:
		return c.Result.Code == "no_reply"
	}
}
