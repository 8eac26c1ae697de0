package state

import (
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/problem"
)

// A Page is some of a queue's messages, in push order.
type Page struct {
	Messages []Message
	// Next is the following page's after, or empty.
	Next string
	// Blocked has the ids of the page's ready messages that wait behind another of their entity.
	Blocked []string `format:"3"`
}

// Peek returns up to limit of a queue's messages in some states, after an id. If entityName is not empty, it returns
// only that entity's messages.
func (v *View) Peek(subject, entityName string, states State, after string, limit int) (Page, *problem.Refusal) {
	return v.peek(subject, entityName, states, nil, after, limit)
}

// PeekReason is Peek for the dead messages that have one reason. It passes over a bounded number of others, so its page
// may be short, or empty, although another follows.
func (v *View) PeekReason(subject, entityName, reason, after string, limit int) (Page, *problem.Refusal) {
	return v.peek(subject, entityName, Dead, &reason, after, limit)
}

func (v *View) peek(subject, entityName string, states State, reason *string, after string, limit int) (Page, *problem.Refusal) {
	last, refusal := v.parseAfter(after)
	if refusal != nil {
		return Page{}, refusal
	}
	return v.page(v.findPage(v.queue(subject), entityName, states, reason, last, limit)), nil
}

// parseAfter returns the number of the message that a page follows, or zero for the first page.
func (v *View) parseAfter(after string) (uint64, *problem.Refusal) {
	if after == "" {
		return 0, nil
	}
	id, known := v.project().parseID(after)
	if !known {
		return 0, problem.Refuse(problem.CodeInvalidRequest, "after is not a message id of this project; send the last page's next")
	}
	return id, nil
}

// page reads the messages that were found for a page. next is the number that the following page is after, or zero.
func (v *View) page(found []slotRef, next uint64) Page {
	page := Page{Messages: v.messages(found)}
	for n := range page.Messages {
		if v.blocked(found[n].block, found[n].slot) {
			page.Blocked = append(page.Blocked, page.Messages[n].ID)
		}
	}
	if n := len(page.Messages); n > 0 && n < len(found) {
		page.Next = page.Messages[n-1].ID
	} else if next != 0 {
		page.Next = v.project().formatID(next)
	}
	return page
}

// findPage returns where the messages of a page are, and the id that the next page follows, or zero if none does.
func (v *View) findPage(
	q *queue, entityName string, states State, reason *string, last uint64, limit int,
) (found []slotRef, next uint64) {
	var e *entity
	if entityName != "" {
		e = v.entity(q, entityName)
	}
	from, _ := splitID(last)
	// The first block may have nothing left to show, and one more tells whether a page follows.
	wanted := limit + 2
	if reason != nil {
		wanted = maxCountWork
	}
	numbers := v.remainingBlocks(q, e, states, from, wanted)
	bytes, work := 0, 0
	for n, number := range numbers {
		if reason != nil && work >= maxCountWork && n > 1 {
			return found, last
		}
		b := v.loadBlock(number)
		work += b.countWork()
		for i := range b.slots {
			if !b.chosen(i, states, entityName) || b.id(i) <= last {
				continue
			}
			if at := (slotRef{block: b, slot: i}); (reason == nil || b.slots[i].reason == *reason) && v.isShown(q, b, i) {
				bytes += at.answerBytes()
				if len(found) == limit || bytes > MaxAnswerBytes && len(found) > 0 {
					return found, last
				}
				found = append(found, at)
			}
			last = b.id(i)
		}
	}
	if len(numbers) == wanted { // The page is short only because messages that count as gone, or have another reason, were passed over.
		return found, last
	}
	return found, 0
}

// A slotRef is one slot of a block.
type slotRef struct {
	block *block
	slot  int
}

func (p slotRef) answerBytes() int {
	return answerBytes(p.block, p.slot) + len(p.block.slots[p.slot].reason)
}

// messages reads the first of some messages, as many as it can reserve memory for.
func (v *View) messages(places []slotRef) (messages []Message) {
	if len(places) == 0 {
		return nil
	}
	bytes := 0
	for _, at := range places {
		bytes += at.answerBytes()
	}
	reserved := v.reserve(places[0].answerBytes(), bytes)
	var contents body
	for n, at := range places {
		reserved -= at.answerBytes()
		if reserved < 0 {
			break
		}
		if n == 0 || at.block != places[n-1].block {
			contents = loadBody(v.stored, at.block.bodyName())
		}
		messages = append(messages, v.project().message(at.block, at.slot, contents[at.slot]))
		messages[n].Children = v.childCounts(at.block)
		messages[n].Cancelling = messages[n].Cancelling || v.isBelowCancelled(at.block)
		messages[n].Progress = loadProgress(v.stored, at.block, at.slot)
		v.Bytes += at.answerBytes()
	}
	return messages
}

// locate returns the number in an id, and the block that still stores that message, or nil. It notes the queue as
// behind only if catching up could change that block.
func (v *View) locate(text string) (id uint64, b *block, known bool) {
	id, known = v.project().parseID(text)
	if !known {
		return 0, nil, false
	}
	number, i := splitID(id)
	b = v.loadBlock(number)
	if !b.has(i) {
		return id, nil, true
	}
	if q := v.loadQueue(b.subject); q.removing() || q.retentionChange.underWay() || reached(b.indexedDeadline, v.now) {
		v.Behind = b.subject
	}
	return id, b, true
}

// locateRemaining returns where a message is stored. It finds none that counts as gone.
func (v *View) locateRemaining(text string) (at slotRef, found bool) {
	id, b, _ := v.locate(text)
	_, i := splitID(id)
	return slotRef{block: b, slot: i}, b != nil && v.isShown(v.loadQueue(b.subject), b, i)
}

// isShown reports whether a read shows a stored message. It leaves out one that counts as gone, and one that has expired
// in a queue that is behind with its deadlines.
func (v *View) isShown(q *queue, b *block, i int) bool {
	slot := &b.slots[i]
	expiryMayChange := b.underRetention && q.retentionChange.underWay()
	expired := slot.phase.expires() && !slot.beenDead && !expiryMayChange && reached(b.expiry(i), v.now)
	return !expired && !v.isRemoved(q, b, i) && !v.countsAsCancelled(b, i)
}

// message reads one message. It returns the zero Message if it could not reserve the memory.
func (v *View) message(at slotRef) Message {
	if messages := v.messages([]slotRef{at}); len(messages) > 0 {
		return messages[0]
	}
	return Message{}
}

// Message returns one of a queue's messages.
func (v *View) Message(subject, text string) (Message, *problem.Refusal) {
	at, found := v.locateRemaining(text)
	if !found || at.block.subject != subject {
		return Message{}, noSuchMessage(subject)
	}
	return v.message(at), nil
}

// Find returns a message by its id alone, to a token that may receive from its queue.
func (v *View) Find(text string, receive subject.Limit) (Message, *problem.Refusal) {
	at, found := v.locateRemaining(text)
	switch {
	case !found:
		return Message{}, problem.Refuse(problem.CodeNotFound,
			"no message with that id is stored; its history may tell what became of it")
	case !receive.Allows(at.block.subject):
		return Message{}, problem.Refuse(problem.CodeForbidden, "this token may not receive from the message's queue")
	default:
		return v.message(at), nil
	}
}

// Outcome tells how a queued request stands, to a token that may send to its queue.
func (v *View) Outcome(text string, send subject.Limit) (Outcome, *problem.Refusal) {
	id, b, known := v.locate(text)
	number, i := splitID(id)
	var record outcomeRecord
	if b != nil && b.request {
		record.subject = b.subject
	} else if known && i == 0 {
		record, known = loadOutcome(v.stored, blockName{project: v.name, number: number}, v.now)
	} else {
		known = false // A request is alone in its block, so this id is not a request's.
	}
	switch {
	case !known:
		return Outcome{}, problem.Refuse(problem.CodeNotFound,
			"there is no queued request with that id; an outcome is kept for 24 hours")
	case !send.Allows(record.subject):
		return Outcome{}, problem.Refuse(problem.CodeForbidden, "this token may not send to the request's queue")
	default:
		v.Bytes = len(record.Payload) + len(record.Message)
		if v.Bytes > 0 && v.reserve(v.Bytes, v.Bytes) == 0 {
			return Outcome{}, nil
		}
		return record.Outcome, nil
	}
}
