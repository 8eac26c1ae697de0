package state

import (
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/problem"
)

func (v *View) family(number uint64) *family {
	if v.families[number] == nil {
		if v.families == nil {
			v.families = map[uint64]*family{}
		}
		v.families[number] = loadFamily(v.stored, blockName{project: v.name, number: number})
	}
	return v.families[number]
}

// childCounts returns the counts of the parent that a block holds, or nil if it holds none.
func (v *View) childCounts(b *block) *ChildCounts {
	if b.family == 0 {
		return nil
	}
	return new(v.family(b.family).counts)
}

func (s *step) childCounts(b *block) *ChildCounts {
	if b.family == 0 {
		return nil
	}
	return new(s.readFamily(b.family).counts)
}

// parentID returns the id of the parent of a block's messages, or is empty. For a parent that has been moved, that is its
// first id.
func (p *project) parentID(b *block) string {
	if b.parent == 0 {
		return ""
	}
	return p.formatID(b.parent << slotBits)
}

// Children returns a page of a message's stored children, to a token that may send to or receive from that message's queue.
// It passes over a bounded number that the token may not receive, so a page may be short, or empty, although another follows.
func (v *View) Children(text, after string, limit int, send, receive subject.Limit) (Page, *problem.Refusal) {
	last, refusal := v.parseAfter(after)
	if refusal != nil {
		return Page{}, refusal
	}
	f, queue := v.familyOf(text)
	if queue == "" || !mayFollow(queue, send, receive) {
		v.Behind = "" // Waiting for the queue to catch up would show that it is there.
		return Page{}, errUnknownMessage
	}
	found, next := v.findChildren(f, receive, last, limit)
	return v.page(found, next), nil
}

// familyOf returns the family of the message with an id, which is empty unless that is a parent, and the message's queue. The
// queue is empty if nothing is known of the message.
func (v *View) familyOf(text string) (f *family, queue string) {
	id, b, known := v.locate(text)
	number, i := splitID(id)
	switch {
	case !known:
		return new(family), ""
	case b != nil:
		return v.family(b.family), b.subject
	case i == 0 && v.family(number).exists(): // The parent has been moved, or has ended before its children.
		return v.family(number), v.family(number).subject
	default:
		_, queue = v.endedStatus(id)
		return new(family), queue
	}
}

// findChildren returns where the children of a page are, and the id that the next page follows, or zero if none does.
func (v *View) findChildren(f *family, receive subject.Limit, last uint64, limit int) (found []slotRef, next uint64) {
	from, _ := splitID(last)
	wanted := limit + 2 // The first block may have nothing left to show, and one more tells whether a page follows.
	entries := childEntries(v.stored, f, from, wanted)
	bytes := 0
	for _, entry := range entries {
		if entry&familyBit != 0 {
			return found, 0
		}
		b := v.loadBlock(entry)
		if !receive.Allows(b.subject) {
			last = max(last, b.id(len(b.slots)-1))
			continue
		}
		q := v.queue(b.subject)
		for i := range b.slots {
			if !b.has(i) || b.id(i) <= last {
				continue
			}
			if at := (slotRef{block: b, slot: i}); v.isShown(q, b, i) {
				bytes += at.answerBytes()
				if len(found) == limit || bytes > MaxAnswerBytes && len(found) > 0 {
					return found, last
				}
				found = append(found, at)
			}
			last = b.id(i)
		}
	}
	if len(entries) == wanted {
		return found, last
	}
	return found, 0
}
