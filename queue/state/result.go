package state

// A Result is the answer to one command. Each command fills the fields that
// its comment names.
type Result struct {
	// Again means that the command spent its budget on catching up and did
	// nothing else, so it should be proposed again once the queue Behind has been swept.
	Again  bool
	Behind string
	// Refusal means that the command changed nothing.
	Refusal *Refusal

	IDs      []string
	Messages []Message
	// Truncated means that the answer's size, not Max, ended a hand-out.
	Truncated bool
	// Bytes is the size of a hand-out's answer, and Needs that of the next message if it was truncated.
	Bytes, Needs int
	// Repeated means that a lock was answered from its idempotency key.
	Repeated bool
	// Failed lists the positions of receipts that no longer hold.
	Failed         []int
	Count, Expired int64
	// Until is when a pushed message expires or an extended lease ends.
	Until int64
	// Next is the block at which a redrive goes on, or zero when it is done.
	Next     uint64
	Settings Settings

	Effects Effects
}

// A Refusal is a command's error, with a code from the HTTP API.
type Refusal struct{ Code, Detail string }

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
}

// An Offer says how many messages one queue could hand out.
type Offer struct {
	Subject string
	Count   int
}

// An Announcement is a run of one queue's messages for subscribers to hear.
type Announcement struct {
	Subject  string
	Contents []Content
	project  *project
	ids      idList
}

// IDs are written out only if someone listens.
func (a *Announcement) IDs() []string { return a.project.formatIDs(a.ids) }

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
}

// MaxAnswerBytes is the size at which an answer stops adding messages.
const MaxAnswerBytes = 8 << 20

// messageOverheadBytes covers a message's id, receipt, times and field names.
const messageOverheadBytes = 320

func answerBytes(b *block, i int) int {
	return int(b.sizes[i]) + len(b.subject) + messageOverheadBytes
}

// message describes one slot of a block.
func (p *project) message(b *block, i int, content Content) Message {
	slot := b.slots[i]
	message := Message{
		ID: p.formatID(b.id(i)), Subject: b.subject, Payload: content.Payload, Meta: content.Meta,
		Attempts: int(slot.attempts), PushedAt: b.pushedAt, ExpiresAt: b.expiry(i),
		State: slot.phase.state(), Reason: slot.reason,
	}
	if slot.phase == locked {
		message.LockedUntil = slot.due
	} else {
		message.ReadyAt = slot.due
	}
	return message
}
