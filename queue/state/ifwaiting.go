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

// A draftPlan is what becomes of one of a push's messages.
type draftPlan struct {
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

// An entityPlan is what one push does to one entity.
type entityPlan struct {
	name string
	// surviving has the positions of the messages that stand so far.
	surviving []int
	// replaces is set by the first that does, which is at position replacer.
	replaces bool
	replacer int
	// sortKey is that of the first ready message that a replacement would remove, or zero.
	sortKey uint64
}

// resolve works out the plans for a batch's messages, in their order, and what it removes from the queue.
// It changes nothing, and is false if the queue must first catch up.
func (n *intake) resolve(a *queueBatch, claims []claim) bool {
	a.byEntity, a.entityPlans, a.replaced, a.replacedBytes = make(map[string]*entityPlan, len(a.messages)), nil, 0, 0
	for _, position := range a.messages {
		draft, f := &n.drafts[position], &n.plans[position]
		if *f = (draftPlan{}); draft.Entity == "" {
			continue
		}
		plan := a.byEntity[draft.Entity]
		if plan == nil {
			plan = &entityPlan{name: draft.Entity}
			a.byEntity[plan.name], a.entityPlans = plan, append(a.entityPlans, plan)
		}
		switch draft.IfWaiting {
		case Keep:
			if !plan.replaces && !n.findWaiting(a.queue, plan.name, f) {
				return false
			}
			if f.kept = f.stored != 0 || len(plan.surviving) > 0; f.kept && f.stored == 0 {
				f.sameAs = plan.surviving[0]
			}
		case Replace:
			for _, earlier := range plan.surviving {
				n.plans[earlier].superseded = true
			}
			if !plan.replaces {
				e := n.entity(a.queue, plan.name)
				a.replaced, a.replacedBytes, plan.replacer = a.replaced+e.in(Ready|Delayed), a.replacedBytes+e.unlockedBytes, position
			}
			f.replaced, plan.surviving, plan.replaces = int64(len(plan.surviving)), plan.surviving[:0], true
		case Add:
		}
		if !f.kept {
			plan.surviving = append(plan.surviving, position)
		}
	}
	for _, c := range claims { // a lapsed message that is deleted and replaced counts once
		if c.status == receiptValid && c.queue == a.queue && c.block.slots[c.slot].phase != locked {
			if plan := a.byEntity[c.block.rank(c.slot).entity]; plan != nil && plan.replaces {
				a.replaced, a.replacedBytes = a.replaced-1, a.replacedBytes-int64(c.block.sizes[c.slot])
			}
		}
	}
	return true
}

// findWaiting notes an entity's oldest waiting message, if it has one. It is false if the queue must first catch up.
func (s *step) findWaiting(q *queue, name string, f *draftPlan) bool {
	e := s.entity(q, name)
	for _, p := range [...]phase{ready, delayed, retrying} {
		for m := range e.members[p].after(s.tx, e.keys(p), 0) {
			number, i := splitID(m.key)
			b := s.block(number)
			if reached(b.expiry(i), s.now) {
				return s.retryLater(q)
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

// replaceStored removes the stored messages that a batch replaces.
func (n *intake) replaceStored(a *queueBatch) {
	for _, plan := range a.entityPlans {
		if !plan.replaces {
			continue
		}
		e := n.entity(a.queue, plan.name)
		if front := e.members[ready].front; len(front) > 0 {
			plan.sortKey = front[0].key - front[0].rank().headStart
		}
		n.plans[plan.replacer].replaced += e.in(AnyState &^ Locked)
		n.clear(a.queue, e, AnyState&^Locked, eventReplaced)
		e.replacedThrough = n.project.lastID()
	}
}

// headStart gives a message the place of the first ready one that it replaces.
func (plan *entityPlan) headStart(draft *Draft, id uint64) (headStart uint64) {
	if plan == nil {
		return 0
	}
	switch {
	case draft.Delay > 0 && draft.IfWaiting == Replace:
		plan.sortKey = 0
	case draft.Delay > 0:
	case plan.sortKey == 0:
		plan.sortKey = id
	case draft.IfWaiting == Replace:
		return id - plan.sortKey
	}
	return 0
}
