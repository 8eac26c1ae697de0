package state

// An Availability says how many of a queue's ready messages could be locked now, and what holds the others back.
type Availability struct {
	Count int64
	// HeldBy names each rule that alone would keep Count below the number of ready messages.
	HeldBy []string
}

// availability takes ready from the caller, who has left out the messages that count as gone.
func (v *View) availability(q *queue, rules Rules, ready int64) *Availability {
	a := &Availability{Count: ready}
	limit := func(name string, most int64) {
		if most < ready {
			a.Count = min(a.Count, most)
			a.HeldBy = append(a.HeldBy, name)
		}
	}
	if rules.Paused {
		limit("paused", 0)
	}
	if rules.Rate.Count > 0 && ready > 0 {
		recent := loadWindow(v.stored, q.queueName, rules.Rate, v.now)
		allowed, _ := recent.allowance(rules.Rate)
		limit("rate", int64(allowed))
	}
	if rules.MaxLocked > 0 {
		limit("max_locked", max(rules.MaxLocked-q.messages[locked], 0))
	}
	if rules.Ordered || q.heldByRun > 0 {
		limit("ordered", int64(q.limit(Rules{Ordered: true})))
	}
	limit("entities", int64(q.unblocked()))
	return a
}

// blocked reports whether the message in slot i is ready, and waits behind another of its entity.
func (v *View) blocked(b *block, i int) bool {
	name := b.rank(i).entity
	if b.slots[i].phase != ready || name == "" {
		return false
	}
	q := &queue{queueName: queueName{project: v.name, subject: b.subject}} // Finding an entity needs only its queue's name.
	return v.entity(q, name).head.key != b.id(i)
}

// LeaseEnd returns when the lease ends that a message got with one of its attempts. It is zero if that lock has ended.
// The number is the message's Sequence.
func (v *View) LeaseEnd(number uint64, attempt uint32) int64 {
	blockNumber, i := splitID(number)
	b := v.loadBlock(blockNumber)
	if !b.has(i) || b.slots[i].phase != locked || b.slots[i].attempts != attempt || reached(b.slots[i].due, v.now) {
		return 0
	}
	return b.slots[i].due
}
