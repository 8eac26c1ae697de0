package state

import "slices"

// IfWaiting says what a push does about its entity's waiting messages. A message is waiting if it is ready or delayed,
// and no receipt holds it.
type IfWaiting uint8

// These numbers are written in the log, so they must not change.
const (
	// Add stores the new message behind the waiting ones.
	Add IfWaiting = iota
	// Keep stores nothing if a message is waiting.
	Keep
	// Replace removes all of the entity's messages that are not locked, dead ones included.
	Replace
)

// replaceBudget is the work that one push may spend on deleting the messages that it replaces.
const replaceBudget = 128

// maxCancelledPassed bounds the children of a cancelled tree that the search for a waiting message passes over. If more are
// still to be removed, the search finds nothing behind them, so the push is stored rather than lost.
const maxCancelledPassed = 16

// A draftPlan says what becomes of one draft of a push.
type draftPlan struct {
	// kept means that the draft is not stored, because another message is waiting. If that message is already in the
	// queue, stored is its number and expiresAt its expiry. Otherwise it is the draft at position sameAs.
	kept      bool
	stored    uint64
	expiresAt int64
	sameAs    int
	// superseded means that a later draft of the same push replaces this one.
	superseded bool
	// replaced is the number of messages that the draft removes.
	replaced int64
	// skipped means that the draft is a copy that is left out.
	skipped bool
}

// An entityPlan says what one push does to one entity.
type entityPlan struct {
	name string
	// surviving has the positions of the entity's drafts that are neither kept out nor superseded so far.
	surviving []int
	// replacements lists what the drafts replace, in order: the whole entity, or its messages of one origin.
	replacements []replacement
}

// A replacement is the removal of the stored messages in one scope.
type replacement struct {
	// origin is the origin of the messages to remove, or empty for all of the entity's.
	origin string
	// replacer is the position of the first draft that replaces them.
	replacer int
	// sortKey is the place of the scope's oldest ready message, which the next replacing draft takes over, or zero.
	sortKey uint64
}

// covers reports whether a scope includes messages of an origin. An empty scope is the whole entity.
func covers(scope, origin string) bool { return scope == "" || scope == origin }

// replaces reports whether the plan removes the entity's stored messages of an origin. For an empty origin, that is
// so only if it replaces the whole entity.
func (plan *entityPlan) replaces(origin string) bool {
	return slices.ContainsFunc(plan.replacements, func(r replacement) bool { return covers(r.origin, origin) })
}

// resolve plans a batch's drafts in their order, and counts what they remove from the queue. It adds and removes no
// message. It returns false if the queue must first catch up.
func (n *intake) resolve(batch *queueBatch, claims []claim) bool {
	batch.byEntity = make(map[string]*entityPlan, len(batch.messages))
	batch.entityPlans = nil
	for _, position := range batch.messages {
		draft := &n.drafts[position]
		n.plans[position] = draftPlan{}
		if draft.Entity == "" {
			continue
		}
		plan := batch.byEntity[draft.Entity]
		if plan == nil {
			plan = &entityPlan{name: draft.Entity}
			batch.byEntity[plan.name] = plan
			batch.entityPlans = append(batch.entityPlans, plan)
		}
		switch draft.IfWaiting {
		case Keep:
			if caughtUp := n.planKeep(batch.queue, plan, position); !caughtUp {
				return false
			}
		case Replace:
			n.planReplace(plan, position)
		case Add:
		}
		if !n.plans[position].kept {
			plan.surviving = append(plan.surviving, position)
		}
	}
	if batch.rules.MaxMessages > 0 || n.project.maxBytes > 0 { // nothing else needs the count, which reads every entity
		n.countReplaced(batch, claims)
	}
	return true
}

// planKeep looks for a waiting message that keeps the draft at a position out: first in the queue, and then among the
// push's earlier drafts. It returns false if the queue must first catch up.
func (n *intake) planKeep(q *queue, plan *entityPlan, position int) (caughtUp bool) {
	scope, outcome := n.drafts[position].scope(), &n.plans[position]
	// If the push replaces anything in the scope, the draft that does so is waiting, and the stored messages may not be.
	replacedInScope := plan.replaces(scope) || scope == "" && len(plan.replacements) > 0
	earlier := slices.IndexFunc(plan.surviving, func(other int) bool { return covers(scope, n.drafts[other].Origin) })
	if !replacedInScope {
		if scope != "" {
			n.indexFormat2Copies(q, plan.name)
		}
		if caughtUp := n.findWaiting(q, n.readEntity(q, scopeName(plan.name, scope)), outcome); !caughtUp {
			return false
		}
	}
	outcome.kept = outcome.stored != 0 || earlier >= 0
	if outcome.stored == 0 && earlier >= 0 {
		outcome.sameAs = plan.surviving[earlier]
	}
	return true
}

// findWaiting notes the oldest waiting message of an entity or an origin group, if it has one. It returns false if the
// queue must first catch up.
func (s *step) findWaiting(q *queue, e *entity, outcome *draftPlan) (caughtUp bool) {
	for _, p := range [...]phase{ready, delayed, retrying} {
		cancelled := 0
		for m := range e.members[p].after(s.tx, e.keys(p), 0) {
			number, i := splitID(m.key)
			b := s.block(number)
			if reached(b.expiry(i), s.now) {
				return s.retryLater(q)
			}
			if s.isBelowCancelled(b) {
				cancelled++
				if cancelled == maxCancelledPassed {
					break
				}
				continue
			}
			if b.slots[i].serial != 0 { // its lease has lapsed, but its worker may still finish it
				continue
			}
			if outcome.stored == 0 || m.key < outcome.stored {
				outcome.stored = m.key
				outcome.expiresAt = b.expiry(i)
			}
			break
		}
	}
	return true
}

// planReplace makes the draft at a position supersede the push's earlier drafts in its scope, and the stored messages.
func (n *intake) planReplace(plan *entityPlan, position int) {
	scope := n.drafts[position].scope()
	left := plan.surviving[:0]
	for _, earlier := range plan.surviving {
		if covers(scope, n.drafts[earlier].Origin) {
			n.plans[earlier].superseded = true
			n.plans[position].replaced++
		} else {
			left = append(left, earlier)
		}
	}
	plan.surviving = left
	if !slices.ContainsFunc(plan.replacements, func(r replacement) bool { return r.origin == scope }) {
		plan.replacements = append(plan.replacements, replacement{origin: scope, replacer: position})
	}
}

// countReplaced works out how many stored messages a batch removes, and their bytes.
func (n *intake) countReplaced(batch *queueBatch, claims []claim) {
	batch.replaced = 0
	batch.replacedBytes = 0
	for _, plan := range batch.entityPlans {
		for _, name := range n.replacedScopes(batch.queue, plan) {
			e := n.readEntity(batch.queue, name)
			batch.replaced += e.in(Ready | Delayed)
			batch.replacedBytes += e.unlockedBytes
		}
	}
	for _, c := range claims {
		if c.status != receiptValid || c.queue != batch.queue || c.block.slots[c.slot].phase == locked {
			continue
		}
		// The push both deletes and replaces this lapsed message, which must be counted only once.
		rank := c.block.rank(c.slot)
		if plan := batch.byEntity[rank.entity]; plan != nil && plan.replaces(rank.origin) {
			batch.replaced--
			batch.replacedBytes -= int64(c.block.sizes[c.slot])
		}
	}
}

// replacedScopes returns the entity's name if a plan replaces all of it, and otherwise the names of the origin groups
// that it replaces.
func (s *step) replacedScopes(q *queue, plan *entityPlan) (names []string) {
	if plan.replaces("") {
		return []string{plan.name}
	}
	for _, r := range plan.replacements {
		s.indexFormat2Copies(q, plan.name)
		names = append(names, scopeName(plan.name, r.origin))
	}
	return names
}

// replaceStored removes the stored messages that a batch replaces, and marks the locked ones never to come back.
func (n *intake) replaceStored(batch *queueBatch) {
	for _, plan := range batch.entityPlans {
		scopes := n.replacedScopes(batch.queue, plan)
		var counted int64
		for i := range plan.replacements {
			r := &plan.replacements[i]
			e := n.scopeOf(batch.queue, plan.name, r.origin)
			if front := e.members[ready].front; len(front) > 0 {
				r.sortKey = front[0].key - front[0].rank().headStart
			}
			// Each stored message counts for the first draft that replaces it.
			count := e.in(AnyState &^ Locked)
			if r.origin == "" {
				count -= counted
			} else if slices.ContainsFunc(plan.replacements[:i], func(r replacement) bool { return r.origin == "" }) {
				count = 0
			}
			n.plans[r.replacer].replaced += count
			counted += count
		}
		for _, name := range scopes {
			e := n.entity(batch.queue, name)
			n.clear(batch.queue, e, AnyState&^Locked, eventReplaced)
			e.replacedThrough = n.project.lastID()
		}
	}
}

// headStart returns the head start of a draft that is being stored with a number. A draft that replaces takes the place
// of the oldest ready message in its scope, so that a value that changes often still reaches the front. The drafts must
// be passed in order. The plan may be nil.
func (plan *entityPlan) headStart(draft *Draft, id uint64) uint64 {
	if plan == nil {
		return 0
	}
	place := id
	for i := range plan.replacements {
		r := &plan.replacements[i]
		if draft.IfWaiting != Replace || !covers(draft.scope(), r.origin) {
			continue
		}
		if r.origin == draft.scope() && r.sortKey != 0 && draft.Delay <= 0 {
			place = r.sortKey
		}
		r.sortKey = 0
	}
	for i := range plan.replacements {
		if r := &plan.replacements[i]; r.sortKey == 0 && !draft.startsDelayed() && covers(r.origin, draft.Origin) {
			r.sortKey = place
		}
	}
	return id - place
}
