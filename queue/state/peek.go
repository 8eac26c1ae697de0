package state

import (
	"slices"

	"github.com/busq/busq/bus/subject"
)

// A Page is some of a queue's messages, in push order.
type Page struct {
	Messages []Message
	// Next is the following page's after, or empty.
	Next string
}

// Peek returns up to limit of a queue's messages in some states, after an id.
func (v *View) Peek(subject string, states State, after string, limit int) (page Page, refusal *Refusal) {
	var last uint64
	if after != "" {
		var ok bool
		if last, ok = v.project().parseID(after); !ok {
			return page, &Refusal{"invalid_request", "after is not a message id of this project; send the last page's next"}
		}
	}
	q := v.queue(subject)
	from, _ := splitID(last)
	var numbers []uint64
	for _, state := range eachState {
		if states&state != 0 {
			// The first block may have nothing left to show, and one more tells whether a page follows.
			numbers = append(numbers, blocksIn(v.stored, q, state, from, limit+2)...)
		}
	}
	slices.Sort(numbers)
	bytes := 0
	for _, number := range slices.Compact(numbers) {
		b := loadBlock(v.stored, blockName{v.name, number})
		var contents body
		for i, slot := range b.slots {
			if slot.phase.state()&states == 0 || b.id(i) <= last {
				continue
			}
			if bytes += answerBytes(b, i) + len(slot.reason); len(page.Messages) == limit || bytes > MaxAnswerBytes {
				page.Next = page.Messages[len(page.Messages)-1].ID
				return page, nil
			}
			if contents == nil {
				contents = loadBody(v.stored, b.blockName)
			}
			page.Messages = append(page.Messages, v.project().message(b, i, contents[i]))
		}
	}
	return page, nil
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
func (v *View) Message(subject, text string) (Message, *Refusal) {
	id, b, _ := v.locate(text)
	if b == nil || b.subject != subject {
		return Message{}, noSuchMessage(subject)
	}
	_, i := splitID(id)
	return v.project().message(b, i, loadBody(v.stored, b.blockName)[i]), nil
}

// Find returns a message by its id alone, to a token that may receive from its queue.
func (v *View) Find(text string, receive subject.Limit) (Message, *Refusal) {
	switch _, b, _ := v.locate(text); {
	case b == nil:
		return Message{}, &Refusal{"not_found", "no message with that id is stored; its history may tell what became of it"}
	case !receive.Allows(b.subject):
		return Message{}, &Refusal{"forbidden", "this token may not receive from the message's queue"}
	default:
		return v.Message(b.subject, text)
	}
}

// Outcome tells how a queued request stands, to a token that may send to its queue.
func (v *View) Outcome(text string, send subject.Limit) (Outcome, *Refusal) {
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
		return Outcome{}, &Refusal{"not_found", "there is no queued request with that id; an outcome is kept for 24 hours"}
	case !send.Allows(record.subject):
		return Outcome{}, &Refusal{"forbidden", "this token may not send to the request's queue"}
	default:
		return record.Outcome, nil
	}
}
