package state

import "strings"

// A binding can bring messages from many subjects into one queue, and they may share an entity. They are then handed out
// in one order. But whoever pushes to one subject has no say over the others, so a copy that keeps or replaces considers
// only the messages with its own origin.
//
// To find those without a search, each pair of an entity and an origin has an origin group. That is a second record of
// type entity, which lists a subset of the first one's messages and never has a head.

// originSeparator joins an entity and an origin into a group's name. It is not UTF-8, so no entity has such a name.
const originSeparator = "\xff"

// scopeName returns the name of an entity's group for an origin, or of the entity itself if the origin is empty.
func scopeName(entity, origin string) string {
	if origin == "" {
		return entity
	}
	return entity + originSeparator + origin
}

// isOriginGroup reports whether the record is an origin group rather than an entity.
func (e *entity) isOriginGroup() bool { return strings.Index(e.name, originSeparator) > 0 }

// scopeOf returns the record that scopeName names, for the command to change.
func (s *step) scopeOf(q *queue, name, origin string) *entity {
	return s.entity(q, scopeName(name, origin))
}

// scope returns the origin of the messages that the draft may keep or replace. It is empty if that is all of its entity's.
func (d *Draft) scope() string {
	if d.sameOriginOnly {
		return d.Origin
	}
	return ""
}

// groupedOrigin returns the origin whose group lists a new message, or is empty if no group does.
func (s *step) groupedOrigin(draft *Draft) string {
	if !s.format3InForce() || draft.Entity == "" || draft.Entity == defaultEntity {
		return ""
	}
	return draft.Origin
}

// indexFormat2Copies adds an entity's copies that were stored before format 3 to their origin groups. It does that once,
// and only for the oldest members of each phase, which are in the entity's record. The others are never replaced by a copy.
func (s *step) indexFormat2Copies(q *queue, name string) {
	if e := s.readEntity(q, name); e.originsIndexed || e.in(AnyState) == 0 {
		return
	}
	e := s.entity(q, name)
	e.originsIndexed = true
	for p := ready; p < phases; p++ {
		for _, m := range e.members[p].front {
			number, i := splitID(m.key)
			b := s.block(number)
			if b.provenanceBytes == 0 || b.ranks[i].origin != "" {
				continue
			}
			b.ranks[i].origin = s.body(b)[i].Origin
			if origin := b.ranks[i].origin; origin != "" {
				s.scopeOf(q, name, origin).moveMember(s.tx, b, i, gone, p)
				s.save(q, b)
			}
		}
	}
}
