package state

import (
	"encoding/hex"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/problem"
)

// A Status says where a message is in its life.
type Status struct {
	// State is the name of a State while the message is stored, and of an Ending afterwards.
	State    string
	Attempts int
	// Progress is the JSON that a holder of the message's lock reported last.
	Progress []byte
	// Reason says why a stored message died or was last released, or why a queued request was rejected.
	Reason   string
	Children *ChildCounts
	// Result is the answer to a queued request.
	Result []byte
	// Cursor is a hash of the other fields, so two statuses of a message have the same one only if nothing has changed.
	Cursor string
}

// cursorBytes is the size of the hash that a Cursor has in hexadecimal.
const cursorBytes = 8

// IsCursor reports whether a text could be the Cursor of a Status.
func IsCursor(text string) bool {
	raw, err := hex.DecodeString(text)
	return err == nil && len(raw) == cursorBytes
}

func (t Status) withCursor() Status {
	// A request is answered only once, so the length of its result stands for the result.
	text := fmt.Sprintf("%s %d %q %q %v %d", t.State, t.Attempts, t.Progress, t.Reason, t.Children, len(t.Result))
	t.Cursor = fmt.Sprintf("%0*x", 2*cursorBytes, xxhash.Sum64String(text))
	return t
}

func (f *finalState) status(state string) Status {
	return Status{State: state, Attempts: int(f.attempts), Progress: f.progress, Children: f.children}
}

// storedStatus is status for a message that is still in a slot.
func (f *finalState) storedStatus(at *slot) Status {
	status := f.status(at.phase.state().String())
	status.Reason = at.reason
	return status
}

// mayFollow reports whether a token may see the status of a queue's messages, and cancel them.
func mayFollow(queue string, send, receive subject.Limit) bool {
	return send.Allows(queue) || receive.Allows(queue)
}

// errUnknownMessage is also the answer about another subject's message, so that a confined token learns nothing of it.
var errUnknownMessage = problem.Refuse(problem.CodeNotFound,
	"this token knows of no message with that id; one that has ended is known for as long as its history or its answer is kept")

// Status returns a message's status, to a token that may send to its queue or receive from it.
func (v *View) Status(text string, send, receive subject.Limit) (Status, *problem.Refusal) {
	id, b, known := v.locate(text)
	var status Status
	var queue string
	if b != nil {
		_, i := splitID(id)
		status = v.storedStatus(b, i)
		queue = b.subject
	} else if known {
		status, queue = v.endedStatus(id)
	}
	if queue == "" || !mayFollow(queue, send, receive) {
		// Waiting for the message's queue to catch up would show that the message is there.
		v.Behind = ""
		if v.project().fanOut.queuesLeft > 0 { // The id may be that of a copy which is still to be stored.
			v.Behind = PendingCopies
		}
		return Status{}, errUnknownMessage
	}
	v.Bytes = len(status.Result)
	if v.Bytes > 0 && v.reserve(v.Bytes, v.Bytes) == 0 {
		return Status{}, nil
	}
	return status.withCursor(), nil
}

// storedStatus returns the status of the message in slot i. If its queue is behind, it may already count as gone.
func (v *View) storedStatus(b *block, i int) Status {
	final := finalState{attempts: b.slots[i].attempts, progress: loadProgress(v.stored, b, i), children: v.childCounts(b)}
	switch q := v.loadQueue(b.subject); {
	case v.isRemoved(q, b, i):
		return final.status(EndRemoved.String())
	case v.countsAsCancelled(b, i):
		return final.status(EndCancelled.String())
	case !v.isShown(q, b, i):
		return final.status(EndExpired.String())
	default:
		return final.storedStatus(&b.slots[i])
	}
}

// endedStatus returns the status of a message that is not stored, and the queue that it was in. The queue is empty if
// neither the history nor an outcome knows of the message.
func (v *View) endedStatus(id uint64) (status Status, queue string) {
	last, final, inHistory := v.findEnd(id)
	if inHistory {
		status = final.status(last.kind.ending().String())
		queue = last.subject
	}
	number, i := splitID(id)
	if i != 0 { // A request is alone in its block.
		return status, queue
	}
	outcome, isRequest := loadOutcome(v.stored, blockName{project: v.name, number: number}, v.now)
	if !isRequest {
		return status, queue
	}
	if !inHistory {
		status = Status{State: outcome.ending().String(), Attempts: int(outcome.attempts)}
		queue = outcome.subject
	}
	if outcome.Verdict == Answered {
		status.Result = outcome.Payload
	}
	if outcome.Verdict == Rejected {
		status.Reason = outcome.Message
	}
	return status, queue
}

// ending returns how a queued request that is no longer stored has ended, as far as its outcome tells.
func (o *outcomeRecord) ending() Ending {
	switch {
	case o.Verdict == Pending || o.moved:
		return EndMoved
	case o.Verdict == Answered || o.Verdict == Rejected:
		return EndDone
	}
	for how, text := range unansweredBecause {
		if text == o.Message && how != eventDead {
			return how.ending()
		}
	}
	return EndRemoved // It died, and has been deleted since.
}

// noteChange tells this node's callers who wait for a message's status, or watch its lock, to look again.
func (s *step) noteChange(id uint64) {
	if s.followed {
		s.result.Effects.Changed = append(s.result.Effects.Changed, id)
	}
}

// visiblyDiffers reports whether a change of a message's slot may change its status, or what a watch reports. A lease
// that only grows longer does not.
func (s *slot) visiblyDiffers(next *slot) bool {
	return s.phase != next.phase || s.serial != next.serial || s.cancelled != next.cancelled || next.due < s.due
}
