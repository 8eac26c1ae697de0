package state

// clear removes an entity's messages in some states, for a purge or a replacement. Whatever does not fit the budget is
// deleted before the queue serves again, so to callers it is one step for any number of messages.
func (s *step) clear(q *queue, e *entity, states State, how eventType) {
	e.clearing = states
	e.clearThrough = s.project.lastID()
	e.clearedAs = how
	// One push may clear thousands of entities, so once the budget is spent only small ones are cleared at once.
	if !s.format3InForce() || e.in(states) <= minBudget {
		s.budget = max(s.budget, minBudget)
	}
	if done := s.continueClearing(q, e); done {
		return
	}
	s.tx.Set(e.key(s.scratchKey(tableClearing)), nil)
	q.clearing++
	q.due = earlier(q.due, s.now)
}

// continueClearing deletes the messages that clear has counted as gone, as far as the budget goes.
func (s *step) continueClearing(q *queue, e *entity) (done bool) {
	for p := ready; p < phases; p++ {
		if p.state()&e.clearing == 0 {
			continue
		}
		set := &e.members[p]
		for set.size() > 0 && set.front[0].key <= e.clearThrough {
			if s.budget <= 0 {
				return false
			}
			s.budget--
			number, _ := splitID(set.front[0].key)
			b := s.block(number)
			members, entities := set.size(), len(s.touchedEntities)
			for set.size() > 0 && set.front[0].key>>slotBits == number {
				_, i := splitID(set.front[0].key)
				s.finish(q, b, i, e.clearedAs)
			}
			s.save(q, b)
			s.chargeRanks(b, int(members-set.size()), entities)
		}
	}
	e.clearing = 0
	e.clearThrough = 0
	e.clearedAs = 0
	return true
}

// finishClearing continues with each of a queue's entities that is being cleared, as far as the budget goes.
func (s *step) finishClearing(q *queue) {
	for q.clearing > 0 && s.budget > 0 {
		e := s.entity(q, s.firstClearing(q))
		if done := s.continueClearing(q, e); done {
			s.tx.Delete(e.key(s.scratchKey(tableClearing)))
			q.clearing--
		}
	}
}

// firstClearing returns the name of one of a queue's entities that is being cleared. There must be one.
func (s *step) firstClearing(q *queue) string {
	const lengthBytes = 2
	prefix := newKey(q.project, tableClearing).name(q.subject)
	it := s.tx.Range(prefix, prefix.end())
	defer it.Close()
	it.First()
	return string(it.Key()[len(prefix)+lengthBytes:])
}
