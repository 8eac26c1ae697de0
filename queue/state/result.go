package state

import (
	"github.com/busq/busq/log/problem"
)

// A Result is the answer to one command. Each command fills the fields that
// its comment names.
type Result struct {
	// Again means that the command spent its budget on catching up and did
	// nothing else, so it should be proposed again once the queue Behind has been swept.
	Again  bool
	Behind string
	// Refusal means that the command changed nothing, but for what a Move did before it stopped.
	Refusal *problem.Refusal

	IDs      []string
	Messages []Message
	// Truncated means that the answer's size, not Max, ended a hand-out.
	Truncated bool
	// Bytes is the size of a hand-out's answer, and Needs that of the next message if it was truncated.
	Bytes, Needs int
	// Repeated means that a push or a lock was answered from its idempotency key.
	Repeated bool
	// Gone lists the positions of receipts whose messages are no longer stored, or are in a queue that the call may not use.
	Gone []int
	// Failed lists the positions of receipts that no longer hold.
	Failed         []int
	Count, Expired int64
	// Kept lists the positions of the messages that a push did not store, and Replaced counts those that it removed.
	Kept     []int
	Replaced int64
	// Copies lists a lone message's copies, by subject.
	Copies []Copy
	// Refused counts the schedules whose pushes were.
	Refused     int64
	Schedule    *Schedule
	Project     *Project
	Declaration *Declaration
	Task        *MoveTask
	// Until is when a pushed message expires or an extended lease ends.
	Until int64
	// Next is the block at which a redrive or a move goes on, or zero when it is done.
	Next     uint64
	Settings Settings

	Effects Effects
}

// A Copy is a message that a binding stored.
type Copy struct{ Subject, ID string }

// Effects are what the leader that proposed a command does once it is applied.
type Effects struct {
	Project string
	// Offers lists the touched queues that have something to hand out.
	Offers []Offer
	// Announcements lists the messages that became ready for the first time.
	Announcements []Announcement
	// Outcomes lists the ids of queued requests that ended.
	Outcomes []string
	// Recorded lists the subjects that gained history.
	Recorded []string
	// LockKey is the idempotency key under which something was locked.
	LockKey []byte
	// RulesChanged means that any queue may now offer more, or be due sooner.
	RulesChanged bool
	// RulesPattern narrows that to the queues under a pattern, unless it is the settings that changed.
	RulesPattern string
	// Due is when the project next needs a Tick, or zero.
	Due int64
	// Values lists what was stored in queues that retain. Every node gets those that it hears, whether or not it proposed.
	Values []Announcement
	// Copied counts the copies that bindings stored, and Skipped those that they went without.
	Copied, Skipped int
	// Moved counts the messages that a move took or copied.
	Moved int
}

// An Offer says how many messages one queue could hand out, its rate and max_locked aside, and their highest priority.
type Offer struct {
	Subject  string
	Count    int
	Priority int
}

// A Message is a stored message as callers see it. Times are Unix
// milliseconds, and zero where they do not apply.
type Message struct {
	ID, Subject   string
	Payload, Meta []byte
	Attempts      int
	PushedAt      int64
	ExpiresAt     int64
	State         State
	Reason        string
	LockedUntil   int64
	// ReadyAt is when a delayed message becomes ready.
	ReadyAt int64
	// Receipt and ReplyTo are set only by a lock.
	Receipt, ReplyTo string
	Entity           string `format:"2"`
	Priority         int    `format:"2"`
	Binary           bool   `format:"2"`
	// Origin is the subject that a copy was pushed to, and FirstID the id of a moved message in its first queue.
	Origin, FirstID string `format:"2"`
	// MovedFrom is its last queue, and FirstReceivedAt the first lock that named a declaration.
	MovedFrom       string `format:"2"`
	FirstReceivedAt int64  `format:"2"`
}

// MaxAnswerBytes is the size at which an answer stops adding messages.
const MaxAnswerBytes = 8 << 20

// messageOverheadBytes covers a message's id, receipt, times and field names.
const messageOverheadBytes = 320

func answerBytes(b *block, i int) int {
	return encodedBytes(int(b.sizes[i]), b.binary, b.subject, b.rank(i).entity) + b.provenanceBytes
}

// encodedBytes allows for base64, and for an entity that is all escapes.
func encodedBytes(size int, binary bool, subject, entity string) int {
	if binary {
		size += size / 3
	}
	return size + len(subject) + 6*len(entity) + messageOverheadBytes
}

// message describes one slot of a block.
func (p *project) message(b *block, i int, content Content) Message {
	slot := b.slots[i]
	message := Message{
		ID: p.formatID(b.id(i)), Subject: b.subject, Payload: content.Payload, Meta: content.Meta,
		Attempts: int(slot.attempts), PushedAt: b.pushedAt, ExpiresAt: b.expiry(i),
		State: slot.phase.state(), Reason: slot.reason,
		Entity: b.rank(i).publicEntity(), Priority: int(b.rank(i).priority), Binary: content.Binary, Origin: content.Origin,
		MovedFrom: content.movedFrom, FirstReceivedAt: slot.firstReceivedAt,
	}
	if content.firstID != 0 {
		message.FirstID = p.formatID(content.firstID)
	}
	if slot.phase == locked {
		message.LockedUntil = slot.due
	} else {
		message.ReadyAt = slot.due
	}
	return message
}
