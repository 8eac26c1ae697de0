package state

import (
	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
)

// A parent is a message that was pushed with children. It has a block to itself, and waits there in the phase delayed with no
// due time, so it holds nothing up. What is known about its children is in a separate record, its family.
//
// A family is named after the block in which its parent was first stored, so a move of the parent changes no child. All the
// messages of a block have the same parent. A million children therefore cost one number in each block, and one index entry
// for each block, and the counts are written once for each batch of log entries.
//
// A command only counts as it goes. Whether a parent has finished waiting is decided when the command is over, so that one
// push can delete the last child and add more. The parent then gets a due time, and the next sweep of its queue makes it ready
// like any delayed message.

// A family is the record of one parent's children. It lasts until the parent and everything below it have gone.
type family struct {
	blockName
	// holder is the block that has the parent now, or zero once the parent has ended. subject is that block's queue.
	holder  uint64
	subject string
	// waiting means that the parent waits for its children. The counts do not change afterwards.
	waiting bool
	counts  ChildCounts
	// wanted is the least number of children, and readyAt is when the parent's own delay ends.
	wanted  int64
	readyAt int64
	// above is the family in which the parent is itself a child, or zero. level is one more than that family's.
	above uint64
	level int
	// entries is the number of the family's entries in tableChildren.
	entries int64
	// listedAbove means that the family has an entry in the index of the family above. It has one once its parent has ended,
	// so that a cancel from above still finds the children.
	listedAbove  bool
	cancellation cancellation

	// changed means that the next Flush must write the family, and stored that the store has a record of it. unsettled
	// means that the current command has changed the family since settleFamilies last looked at it.
	changed, stored, unsettled bool
}

// ChildCounts says how many children have been added to a parent, and how many of those have ended.
type ChildCounts struct{ Total, Done, Failed int64 }

// familyBit marks an entry of tableChildren that names a family rather than a block. Such entries sort last.
const familyBit = 1 << 62

func (f *family) Fields(c *pack.Codec) {
	if !c.Since(3, true) {
		return
	}
	pack.Uint(c, &f.holder)
	pack.String(c, &f.subject)
	pack.Bool(c, &f.waiting)
	pack.Int(c, &f.counts.Total)
	pack.Int(c, &f.counts.Done)
	pack.Int(c, &f.counts.Failed)
	pack.Int(c, &f.wanted)
	pack.Int(c, &f.readyAt)
	pack.Uint(c, &f.above)
	pack.Int(c, &f.level)
	pack.Int(c, &f.entries)
	pack.Bool(c, &f.listedAbove)
	f.cancellation.Fields(c)
}

// weight estimates the family's bytes in memory, for the cache.
func (f *family) weight() int { return 250 + len(f.subject) }

func (f *family) exists() bool { return f.holder != 0 || f.entries > 0 }

// complete reports whether the parent has all the children that it asked for, and all of them have ended.
func (f *family) complete() bool {
	return f.counts.Total >= f.wanted && f.counts.Done+f.counts.Failed == f.counts.Total
}

// waitsForChildren reports whether the slot holds a parent that is still waiting.
func (s *slot) waitsForChildren() bool { return s.phase == delayed && s.due == 0 }

// loadFamily reads a family from the store. One that has no record is empty.
func loadFamily(stored log.Reader, name blockName) *family {
	f := &family{blockName: name}
	f.stored = load(stored, newKey(name.project, tableFamily).number(name.number), f)
	return f
}

// readFamily returns a family that the command must not change.
func (s *step) readFamily(number uint64) *family {
	name := blockName{project: s.project.name, number: number}
	f, cached := s.families.get(name)
	if !cached {
		f = loadFamily(s.tx, name)
		s.families.put(name, f)
	}
	return f
}

// family returns a family for the command to change.
func (s *step) family(number uint64) *family {
	if n := len(s.touchedFamilies); n > 0 && s.touchedFamilies[n-1].number == number && s.touchedFamilies[n-1].unsettled {
		return s.touchedFamilies[n-1]
	}
	f := s.readFamily(number)
	if !f.unsettled {
		f.unsettled = true
		s.touchedFamilies = append(s.touchedFamilies, f)
		s.budget--
	}
	if !f.changed {
		f.changed = true
		s.changedFamilies = append(s.changedFamilies, f)
	}
	return f
}

// writeFamily stores a family's record, or deletes it if nothing is left of the family.
func (m *Machine) writeFamily(tx *log.Tx, f *family) {
	at := tableKeyIn(m.key[:0], f.project, tableFamily).number(f.number)
	if f.exists() {
		m.put(tx, at, f)
	} else if f.stored {
		tx.Delete(at)
	}
	f.changed = false
	f.stored = f.exists()
}

// count adds to the counts, if the parent still waits.
func (f *family) count(change ChildCounts) {
	if f.waiting {
		f.counts.Total += change.Total
		f.counts.Done += change.Done
		f.counts.Failed += change.Failed
	}
}

// countDeath counts a child as failed for as long as it is dead. A redrive or a move therefore makes it unfinished again.
func (s *step) countDeath(b *block, from, to phase) {
	switch {
	case from != dead && to == dead:
		s.family(b.parent).count(ChildCounts{Failed: 1})
	case from == dead && to != dead:
		s.family(b.parent).count(ChildCounts{Failed: -1})
	}
}

// endInFamily notes that one of a block's messages has ended, as a child and as a parent. A moved message stays what it was.
func (s *step) endInFamily(b *block, how Ending) {
	switch {
	case how == EndMoved:
		return
	case b.parent != 0 && how == EndDone:
		s.family(b.parent).count(ChildCounts{Done: 1})
	case b.parent != 0:
		s.family(b.parent).count(ChildCounts{Failed: 1})
	}
	if b.family != 0 {
		f := s.family(b.family)
		f.holder = 0
		f.waiting = false
	}
}

// indexChildren lists a block of children under its parent for as long as it has any message.
func (s *step) indexChildren(b *block, hasMessages bool) {
	if b.listedAsChildren != hasMessages {
		b.listedAsChildren = hasMessages
		s.setChildEntry(s.family(b.parent), b.number, hasMessages)
	}
}

// setChildEntry adds an entry to a family's part of tableChildren, or removes one.
func (s *step) setChildEntry(f *family, entry uint64, listed bool) {
	at := s.scratchKey(tableChildren).number(f.number).number(entry)
	if listed {
		s.tx.Set(at, nil)
		f.entries++
		f.cancellation.include(entry)
	} else {
		s.tx.Retract(at)
		f.entries--
	}
}

// childEntries returns up to limit of a family's entries in tableChildren, in order, starting at from.
func childEntries(stored log.Reader, f *family, from uint64, limit int) (entries []uint64) {
	if f.entries == 0 {
		return nil
	}
	it := stored.Range(
		newKey(f.project, tableChildren).number(f.number).number(from),
		newKey(f.project, tableChildren).number(f.number+1),
	)
	defer it.Close()
	for ok := it.First(); ok; ok = it.Next() {
		entries = append(entries, lastNumber(it.Key()))
		if len(entries) == limit {
			break // before calling Next, which might have to pass over many deleted keys
		}
	}
	return entries
}

// settleFamilies does what follows from a command's changes to families. That may change further families, which join the list.
func (s *step) settleFamilies() {
	for i := 0; i < len(s.touchedFamilies); i++ {
		f := s.touchedFamilies[i]
		s.startCancelling(f)
		f.unsettled = false
		if f.holder != 0 {
			s.noteChange(f.holder << slotBits)
		}
		if f.waiting && f.complete() {
			s.endWait(f)
		}
		if listed := f.above != 0 && f.holder == 0 && f.entries > 0; listed != f.listedAbove {
			f.listedAbove = listed
			s.setChildEntry(s.family(f.above), f.number|familyBit, listed)
		}
	}
	for _, f := range s.touchedFamilies {
		if !f.exists() { // It has no record now, so the cache must not remember more than a restart would.
			*f = family{blockName: f.blockName, changed: f.changed, stored: f.stored}
		}
	}
	s.touchedFamilies = nil
}

// endWait gives a parent the time at which it becomes ready. Its phase must not change here, because a purge of its queue
// may be under way, and a purge chooses messages by their phase.
func (s *step) endWait(f *family) {
	f.waiting = false
	b := s.block(f.holder)
	b.slots[0].due = max(f.readyAt, s.now)
	s.save(s.queue(b.subject), b)
}
