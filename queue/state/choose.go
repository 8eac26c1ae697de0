package state

import "github.com/busq/busq/bus/subject"

// Available counts what one call could be handed from a queue.
func (v *View) Available(subject string) int {
	q := v.queue(subject)
	return q.available(v.rules(subject))
}

// Choose returns up to limit queues under a pattern that have something to hand
// out. It starts after a subject and wraps round, so that queues take turns.
//
// Deprecated: its time has no bound. Use Search and Supply.
func (v *View) Choose(pattern, after string, limit int) (subjects []string) {
	if subject.IsLiteral(pattern) {
		if v.Available(pattern) > 0 || v.Behind != "" {
			return []string{pattern}
		}
		return nil
	}
	if v.project().totals.messages[ready] == 0 {
		return nil
	}
	gather := func(after, through string) {
		for name, readiness := range v.matching(tableReady, pattern, after) {
			if through != "" && name > through {
				return
			}
			if rules := v.rules(name); rules.Paused || rules.Ordered && readiness[0] == readyAndBusy {
				continue
			}
			if subjects = append(subjects, name); len(subjects) == limit {
				return
			}
		}
	}
	if gather(after, ""); after != "" && len(subjects) < limit {
		gather("", after)
	}
	return subjects
}

// KeyUsed reports whether a hashed idempotency key has a first answer to repeat.
func (v *View) KeyUsed(hashed []byte) bool {
	_, found := v.machine.lookUpKey(v.stored, v.name, hashed, v.now)
	return found
}
