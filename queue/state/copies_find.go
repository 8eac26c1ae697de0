package state

import (
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/problem"
)

// A message and its copies are linked without an index. Each copy has the number of the first of them that was stored,
// and one push stores all its blocks under consecutive numbers with one time, so the others are found close to that first.

// linkCopies gives each copy that a push has stored the number of its first stored sibling, which may be itself.
func (n *intake) linkCopies() {
	if !n.hasCopies || !n.format3InForce() {
		return
	}
	var first uint64
	for position, id := range n.ids {
		draft := &n.drafts[position]
		if position == 0 || draft.source != n.drafts[position-1].source {
			first = 0
		}
		if first == 0 {
			first = id
		}
		if id != 0 && draft.copied {
			n.linkCopy(id, first)
		}
	}
}

// linkCopy gives the copy with a number that of its first stored sibling.
func (s *step) linkCopy(id, first uint64) {
	number, i := splitID(id)
	if b := s.block(number); b != nil {
		if b.firstSiblings == nil {
			b.firstSiblings = make(idList, len(b.slots))
		}
		b.firstSiblings[i] = first
	}
}

// firstSibling returns the number that the message in slot i has in common with its copies, or with its original.
func (b *block) firstSibling(i int) uint64 {
	if b.firstSiblings != nil && b.firstSiblings[i] != 0 {
		return b.firstSiblings[i]
	}
	return b.id(i)
}

// Copies returns the other stored messages that one push made of the same message: its copies, or its original and the
// other copies. It leaves out the queues that the token may not receive from. The message itself need not be stored.
func (v *View) Copies(text string, receive subject.Limit) ([]Copy, *problem.Refusal) {
	id, known := v.project().parseID(text)
	if !known {
		return nil, problem.Refuse(problem.CodeNotFound, "that is not the id of a message of this project")
	}
	first := id
	number, slot := splitID(id)
	if b := v.loadBlock(number); b != nil && slot < len(b.slots) {
		first = b.firstSibling(slot)
	}
	var copies []Copy
	collect := func(b *block) {
		for i := range b.slots {
			if !b.has(i) || b.firstSibling(i) != first || b.id(i) == id || !receive.Allows(b.subject) {
				continue
			}
			if !v.isRemoved(v.loadQueue(b.subject), b, i) {
				copies = append(copies, Copy{Subject: b.subject, ID: v.project().formatID(b.id(i))})
			}
		}
	}
	middle, _ := splitID(first)
	v.readNeighbours(middle-min(middle, maxStoredMessages), middle, true, collect)
	v.readNeighbours(middle, middle+maxStoredMessages, false, collect)
	return copies, nil
}

// readNeighbours visits the stored blocks with numbers from lower up to upper, or down if backward is set. It stops at
// the first that was pushed at another time than the one before.
func (v *View) readNeighbours(lower, upper uint64, backward bool, visit func(*block)) {
	if lower == upper {
		return
	}
	it := v.stored.Range(newKey(v.name, tableBlock).number(lower), newKey(v.name, tableBlock).number(upper))
	defer it.Close()
	start := it.First
	advance := it.Next
	if backward {
		start = it.Last
		advance = it.Prev
	}
	var pushedAt int64
	for ok := start(); ok; ok = advance() {
		b := &block{blockName: blockName{project: v.name, number: lastNumber(it.Key())}}
		mustDecode(it.Value(), b)
		if pushedAt != 0 && b.pushedAt != pushedAt {
			return
		}
		pushedAt = b.pushedAt
		visit(b)
	}
}
