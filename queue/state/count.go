package state

import (
	"cmp"

	"github.com/busq/busq/log/problem"
)

const (
	// maxCountWork bounds one read that must look at each message. A block costs one unit, and a large one more.
	maxCountWork = 4096
	// blockBytesPerCountWork of a block's record cost one more unit.
	blockBytesPerCountWork = 2 << 10
)

// countWork returns what reading a block costs against maxCountWork.
func (b *block) countWork() int {
	bytes := 0
	for i := range b.slots {
		bytes += 8 + len(b.rank(i).entity)
		if i == 0 || b.slots[i].reason != b.slots[i-1].reason {
			bytes += len(b.slots[i].reason)
		}
	}
	return 1 + bytes/blockBytesPerCountWork
}

// A CountQuery chooses some of a queue's messages.
type CountQuery struct {
	Subject string
	States  State
	// Entity, unless it is empty, chooses only the messages of that entity.
	Entity string
	// Since and Until, unless they are zero, choose messages by the time of their push. Both ends are included.
	Since, Until int64
	Filter       Filter
	// After is the Next of the part before, or empty.
	After string
}

// A Tally counts the chosen messages by state, in all of a queue or in one part of it.
type Tally struct {
	Ready, Locked, Delayed, Dead int64
	// AsOf is the position that the counts hold for.
	AsOf string
	// Next is the following part's after, or empty if no part follows.
	Next string
}

// Count counts some of a queue's messages. A queue and an entity have counters, so only a filter or a time makes it read
// blocks. It then stops at maxCountWork.
func (v *View) Count(query CountQuery) (Tally, *problem.Refusal) {
	filter, refusal := v.project().matcher(query.Filter)
	if refusal != nil {
		return Tally{}, refusal
	}
	from, refusal := v.blockAfter(query.After)
	if refusal != nil {
		return Tally{}, refusal
	}
	q := v.queue(query.Subject)
	var e *entity
	if query.Entity != "" {
		e = v.entity(q, query.Entity)
	}
	tally := Tally{AsOf: cmp.Or(query.Filter.AsOf, v.project().position())}
	var counted counters
	switch {
	case query.Filter.narrows() || query.Since != 0 || query.Until != 0 || from != 0 || e != nil && q.removing():
		work := maxCountWork
		next := v.readBlocks(q, e, query.States, from, &work, func(b *block) {
			if b.pushedAt < query.Since || query.Until != 0 && b.pushedAt > query.Until {
				return
			}
			for i := range b.slots {
				if b.chosen(i, query.States, query.Entity) && filter.matches(b, i) && !v.isRemoved(q, b, i) {
					counted.messages[b.slots[i].phase]++
				}
			}
		})
		if next != 0 && next<<slotBits <= filter.lastID {
			tally.Next = v.cursorBefore(next)
		}
	case e != nil:
		for p := ready; p < phases; p++ {
			counted.messages[p] = e.members[p].size()
		}
	default:
		counted = v.remaining(q)
	}
	tally.Ready = counted.in(query.States & Ready)
	tally.Locked = counted.in(query.States & Locked)
	tally.Delayed = counted.in(query.States & Delayed)
	tally.Dead = counted.in(query.States & Dead)
	return tally, nil
}

// readBlocks visits the blocks that hold a queue's or an entity's messages in some states, starting at the number from,
// and takes their cost from work. It returns the number of the first block that it had no work left for, or zero.
func (v *View) readBlocks(q *queue, e *entity, states State, from uint64, work *int, visit func(*block)) (next uint64) {
	for _, number := range v.remainingBlocks(q, e, states, from, max(*work, 0)+1) {
		if *work <= 0 {
			return number
		}
		b := v.loadBlock(number)
		*work -= b.countWork()
		visit(b)
	}
	return 0
}

// cursorBefore returns the cursor from which a read goes on at a block. It is the last id of the block before.
func (v *View) cursorBefore(number uint64) string { return v.project().formatID(number<<slotBits - 1) }

// blockAfter undoes cursorBefore. It returns zero for an empty cursor.
func (v *View) blockAfter(cursor string) (uint64, *problem.Refusal) {
	if cursor == "" {
		return 0, nil
	}
	id, known := v.project().parseID(cursor)
	if !known {
		return 0, problem.Refuse(problem.CodeInvalidRequest, "after is not a cursor of this project; send the last answer's next")
	}
	number, _ := splitID(id)
	return number + 1, nil
}
