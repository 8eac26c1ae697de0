package state

// filteredPurgeBudget is the work that one command of a filtered purge may do, in the units of an Estimate.
const filteredPurgeBudget = 192

// applyFiltered deletes the messages that pass the purge's filter, as far as its budget goes. No counter can tell how
// many those are, so unlike other purges this one is not a single step: its result's Next is the From with which to go on.
func (p *Purge) applyFiltered(s *step, q *queue) {
	filter, valid := s.matcherOf(p.Filter)
	if !valid {
		return
	}
	if p.From == 0 && p.Entity == "" && p.States&Ready != 0 {
		s.forgetDuplicates(q)
	}
	s.budget = filteredPurgeBudget
	for _, number := range blocksOf(s.tx, q, s.entityOrNil(q, p.Entity), p.States, p.From, filteredPurgeBudget+1) {
		if number<<slotBits > filter.lastID {
			return
		}
		if s.budget <= 0 {
			s.result.Next = number
			return
		}
		b := s.block(number)
		entities := len(s.touchedEntities)
		purged := 0
		for i := range b.slots {
			if b.chosen(i, p.States, p.Entity) && filter.matches(b, i) {
				s.finish(q, b, i, eventPurged)
				purged++
			}
		}
		if purged > 0 {
			s.save(q, b)
		}
		s.result.Count += int64(purged)
		s.budget -= 1 + purged/messagesPerWork + len(s.touchedEntities) - entities
	}
}

// chosen reports whether the message in slot i is in one of some states and, if an entity is named, belongs to it.
func (b *block) chosen(i int, states State, entity string) bool {
	return b.slots[i].phase.state()&states != 0 && (entity == "" || b.rank(i).entity == entity)
}
