package state

import "github.com/busq/busq/log/pack"

// An entity's value is its newest push, and nothing else. When that message goes, an older one that is still stored must
// not take its place, and neither may an older one that a move or an import brings in. The order of the message numbers
// cannot tell that, so each entity remembers its newest push for as long as it has any message. The queue's header does
// the same for the messages that name no entity. All queues do this, since a policy can turn retain on at any time.

// A newestPush identifies the message of an entity that was pushed last. It is zero until format 3 stores a message there.
type newestPush struct {
	id uint64
	// pushedAt is zero for an imported message, whose time is unknown. That counts as older than any push.
	pushedAt int64
}

func (n *newestPush) Fields(c *pack.Codec) {
	pack.Uint(c, &n.id)
	pack.Int(c, &n.pushedAt)
}

// newestOf returns where the newest push of an entity is remembered.
func (s *step) newestOf(q *queue, name string) *newestPush {
	if name == "" || name == defaultEntity {
		return &q.newestUnnamed
	}
	return &s.entity(q, name).newest
}

// noteNewest makes the message in slot i its entity's newest push, unless another is newer, and reports whether it did.
func (s *step) noteNewest(q *queue, b *block, i int, pushedAt int64) bool {
	if !s.format3InForce() {
		return true
	}
	newest := s.newestOf(q, b.rank(i).entity)
	if pushedAt < newest.pushedAt || pushedAt == newest.pushedAt && b.id(i) < newest.id {
		return false
	}
	*newest = newestPush{id: b.id(i), pushedAt: pushedAt}
	return true
}

// noteArrival is noteNewest for a draft that is about to be put in slot i, and that is not delayed by its push.
func (s *step) noteArrival(batch *queueBatch, b *block, i int, draft *Draft) bool {
	if draft.Past == nil {
		return s.noteNewest(batch.queue, b, i, s.now)
	}
	if batch.rules.Retain && s.format3InForce() {
		s.noteFormat2Value(batch.queue, draft.Entity)
	}
	return s.noteNewest(batch.queue, b, i, draft.Past.pushedAt)
}

// noteFormat2Value finds the newest push of an entity whose messages were all stored before format 3.
func (s *step) noteFormat2Value(q *queue, name string) {
	if s.newestOf(q, name).id != 0 {
		return
	}
	e := s.entity(q, name)
	var last uint64
	for _, p := range [...]phase{ready, locked, retrying, dead} {
		if e.members[p].size() > 0 {
			last = max(last, e.members[p].last(s.tx, e.keys(p)))
		}
	}
	if last != 0 {
		number, i := splitID(last)
		b := s.block(number)
		s.noteNewest(q, b, i, b.pushedAt)
	}
}
