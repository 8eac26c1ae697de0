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
}

// Peek returns up to limit of a queue's messages in some states, after an id.
func (v *View) Peek(subject string, states State, after string, limit int) (Page, *problem.Refusal) {
	return v.PeekEntity(subject, "", states, after, limit)
}

// PeekEntity is Peek for the messages of one entity, or of any if that is empty.
func (v *View) PeekEntity(subject, name string, states State, after string, limit int) (page Page, refusal *problem.Refusal) {
	var last uint64
	if after != "" {
		var ok bool
		if last, ok = v.project().parseID(after); !ok {
			return page, problem.Refuse(problem.CodeInvalidRequest, "after is not a message id of this project; send the last page's next")
		}
	}
	q := v.queue(subject)
	from, _ := splitID(last)
	var e *entity
	if name != "" {
		e = loadEntity(v.stored, entityName{q.queueName, name})
	}
	// The first block may have nothing left to show, and one more tells whether a page follows.
	numbers := blocksOf(v.stored, q, e, states, from, limit+2)
	var found []slotRef
	bytes, more := 0, false
	for _, number := range numbers {
		if more {
			break
		}
		b := loadBlock(v.stored, blockName{v.name, number})
		for i := 0; i < len(b.slots) && !more; i++ {
			if at := (slotRef{b, i}); b.slots[i].phase.state()&states != 0 && b.id(i) > last && (e == nil || b.rank(i).entity == name) {
				if more = len(found) == limit || bytes+at.answerBytes() > MaxAnswerBytes; !more {
					found, bytes = append(found, at), bytes+at.answerBytes()
				}
			}
		}
	}
	if page.Messages = v.messages(found); len(page.Messages) > 0 && (more || len(page.Messages) < len(found)) {
		page.Next = page.Messages[len(page.Messages)-1].ID
	}
	return page, nil
}

// A slotRef is one slot of a block.
type slotRef struct {
	block *block
	slot  int
}

func (p slotRef) answerBytes() int {
	return answerBytes(p.block, p.slot) + len(p.block.slots[p.slot].reason)
}

// messages reads as many of some messages as there is room for.
func (v *View) messages(places []slotRef) (messages []Message) {
	if len(places) == 0 {
		return nil
	}
	bytes := 0
	for _, at := range places {
		bytes += at.answerBytes()
	}
	room := v.reserve(places[0].answerBytes(), bytes)
	var contents body
	for n, at := range places {
		if room -= at.answerBytes(); room < 0 {
			break
		}
		if n == 0 || at.block != places[n-1].block {
			contents = loadBody(v.stored, at.block.bodyName())
		}
		messages, v.Bytes = append(messages, v.project().message(at.block, at.slot, contents[at.slot])), v.Bytes+at.answerBytes()
	}
	return messages
}

// locate returns the number of an id, and its block if that still holds it.
func (v *View) locate(text string) (id uint64, b *block, known bool) {
	if id, known = v.project().parseID(text); !known {
		return 0, nil, false
	}
	number, i := splitID(id)
	if b = loadBlock(v.stored, blockName{v.name, number}); !b.has(i) {
		return id, nil, true
	}
	v.queue(b.subject) // notes whether it is behind
	return id, b, true
}

// Message returns one of a queue's messages.
func (v *View) Message(subject, text string) (Message, *problem.Refusal) {
	id, b, _ := v.locate(text)
	if b == nil || b.subject != subject {
		return Message{}, noSuchMessage(subject)
	}
	_, i := splitID(id)
	return append(v.messages([]slotRef{{b, i}}), Message{})[0], nil
}

// Find returns a message by its id alone, to a token that may receive from its queue.
func (v *View) Find(text string, receive subject.Limit) (Message, *problem.Refusal) {
	switch _, b, _ := v.locate(text); {
	case b == nil:
		return Message{}, problem.Refuse(problem.CodeNotFound, "no message with that id is stored; its history may tell what became of it")
	case !receive.Allows(b.subject):
		return Message{}, problem.Refuse(problem.CodeForbidden, "this token may not receive from the message's queue")
	default:
		return v.Message(b.subject, text)
	}
}

// Outcome tells how a queued request stands, to a token that may send to its queue.
func (v *View) Outcome(text string, send subject.Limit) (Outcome, *problem.Refusal) {
	id, b, known := v.locate(text)
	number, i := splitID(id)
	var record outcomeRecord
	if b != nil && b.request {
		record.subject = b.subject
	} else if known = known && i == 0; known {
		record, known = loadOutcome(v.stored, blockName{v.name, number}, v.now)
	}
	switch {
	case !known:
		return Outcome{}, problem.Refuse(problem.CodeNotFound, "there is no queued request with that id; an outcome is kept for 24 hours")
	case !send.Allows(record.subject):
		return Outcome{}, problem.Refuse(problem.CodeForbidden, "this token may not send to the request's queue")
	default:
		if v.Bytes = len(record.Payload) + len(record.Message); v.Bytes > 0 && v.reserve(v.Bytes, v.Bytes) == 0 {
			return Outcome{}, nil
		}
		return record.Outcome, nil
	}
}
