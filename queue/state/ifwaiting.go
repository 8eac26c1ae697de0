package state

// IfWaiting says what a push does about its entity's waiting messages. A message waits if it is ready or delayed,
// and no receipt holds it.
type IfWaiting uint8

// The choices. These numbers are in the log.
const (
	// Add stores the new message behind them.
	Add IfWaiting = iota
	// Keep stores nothing if there is one.
	Keep
	// Replace removes all of the entity's messages that are not locked.
	Replace
)

// replaceBudget is for removing what one push replaces.
const replaceBudget = 128

// A fate is what becomes of one of a push's messages.
type fate struct {
	// A kept message is answered with a stored one, or else with the one at position sameAs.
	kept      bool
	stored    uint64
	expiresAt int64
	sameAs    int
	// superseded means that a later one of the same push replaces it.
	superseded bool
	// replaced counts the messages that it removes.
	replaced int64
	// skipped means that it is a copy which its queue goes without.
	skipped bool
}

// A succession is what one push does to one entity.
type succession struct {
	name string
	// alive has the positions of the messages that stand so far.
	alive []int
	// replaces is set by the first that does, which is at position replacer.
	replaces bool
	replacer int
	// place is that of the first ready message that a replacement would remove, or zero.
	place uint64
}

// resolve works out the fates of an arrival's messages, in their order, and what it removes from the queue.
// It changes nothing, and is false if the queue must first catch up.
func (n *intake) resolve(a *arrival, claims []claim) bool {
	a.byEntity, a.successions, a.replaced, a.replacedBytes = make(map[string]*succession, len(a.messages)), nil, 0, 0
	for _, position := range a.messages {
		draft, f := &n.drafts[position], &n.fates[position]
		if *f = (fate{}); draft.Entity == "" {
			continue
		}
		u := a.byEntity[draft.Entity]
		if u == nil {
			u = &succession{name: draft.Entity}
			a.byEntity[u.name], a.successions = u, append(a.successions, u)
		}
		switch draft.IfWaiting {
		case Keep:
			if !u.replaces && !n.findWaiting(a.queue, u.name, f) {
				return false
			}
			if f.kept = f.stored != 0 || len(u.alive) > 0; f.kept && f.stored == 0 {
				f.sameAs = u.alive[0]
			}
		case Replace:
			for _, earlier := range u.alive {
				n.fates[earlier].superseded = true
			}
			if !u.replaces {
				e := n.entity(a.queue, u.name)
				a.replaced, a.replacedBytes, u.replacer = a.replaced+e.in(Ready|Delayed), a.replacedBytes+e.unlockedBytes, position
			}
			f.replaced, u.alive, u.replaces = int64(len(u.alive)), u.alive[:0], true
		case Add:
		}
		if !f.kept {
			u.alive = append(u.alive, position)
		}
	}
	for _, c := range claims { // a lapsed message that is deleted and replaced counts once
		if c.standing == holding && c.queue == a.queue && c.block.slots[c.slot].phase != locked {
			if u := a.byEntity[c.block.rank(c.slot).entity]; u != nil && u.replaces {
				a.replaced, a.replacedBytes = a.replaced-1, a.replacedBytes-int64(c.block.sizes[c.slot])
			}
		}
	}
	return true
}

// findWaiting notes an entity's oldest waiting message, if it has one. It is false if the queue must first catch up.
func (s *step) findWaiting(q *queue, name string, f *fate) bool {
	e := s.entity(q, name)
	for _, p := range [...]phase{ready, delayed, retrying} {
		for m := range e.members[p].after(s.tx, e.keys(p), 0) {
			number, i := splitID(m.key)
			b := s.block(number)
			if reached(b.expiry(i), s.now) {
				return s.again(q)
			}
			if b.slots[i].serial != 0 {
				continue
			}
			if f.stored == 0 || m.key < f.stored {
				f.stored, f.expiresAt = m.key, b.expiry(i)
			}
			break
		}
	}
	return true
}

// replaceStored removes the stored messages that an arrival replaces.
func (n *intake) replaceStored(a *arrival) {
	for _, u := range a.successions {
		if !u.replaces {
			continue
		}
		e := n.entity(a.queue, u.name)
		if front := e.members[ready].front; len(front) > 0 {
			u.place = front[0].key - front[0].rank().lead
		}
		n.fates[u.replacer].replaced += e.in(AnyState &^ Locked)
		n.clear(a.queue, e, AnyState&^Locked, eventReplaced)
		e.replacedThrough = n.project.lastID()
	}
}

// lead gives a message the place of the first ready one that it replaces.
func (u *succession) lead(draft *Draft, id uint64) (lead uint64) {
	if u == nil {
		return 0
	}
	switch {
	case draft.Delay > 0 && draft.IfWaiting == Replace:
		u.place = 0
	case draft.Delay > 0:
	case u.place == 0:
		u.place = id
	case draft.IfWaiting == Replace:
		return id - u.place
	}
	return 0
}
