package state

// A Message is a stored message as callers see it. Times are Unix milliseconds, and zero where they do not apply.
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
	// Receipt and ReplyTo are set only in the answer to a lock.
	Receipt, ReplyTo string
	Entity           string `format:"2"`
	Priority         int    `format:"2"`
	Binary           bool   `format:"2"`
	// Origin is set in a binding's copy. It is the subject that the original was pushed to.
	Origin string `format:"2"`
	// FirstID is set in a moved message. It is the id that the message had in its first queue.
	FirstID string `format:"2"`
	// MovedFrom is the queue that a moved message was in last.
	MovedFrom string `format:"2"`
	// FirstReceivedAt is the time of the message's first lock through a declared queue's API.
	FirstReceivedAt int64 `format:"2"`
	// Retrying means that a delayed message waits for a retry, and so holds up the messages behind it.
	Retrying bool `format:"3"`
	// BeenDead means that the message was dead until a redrive or a move, so that expiry makes it dead again.
	BeenDead bool `format:"3"`
	// By is the name of the token that pushed the message.
	By string `format:"3"`
	// Own has the rules that the message was pushed with.
	Own OwnRules `format:"3"`
	// RunUntil is when a locked message's attempt must end.
	RunUntil int64 `format:"3"`
	// Progress is the JSON that a holder of the message's lock reported last.
	Progress []byte `format:"3"`
	// Cancelling means that a locked message has been cancelled, and ends when its lock does.
	Cancelling bool `format:"3"`
	// Children is set in a parent. Parent is set in a child, and is the id that its parent's push answered.
	Children *ChildCounts `format:"3"`
	Parent   string       `format:"3"`
	// Hops is set only in the answer to a lock.
	Hops int `format:"3"`
	// InDoubt, in the answer to a carrier's lock, means that another carrier may have stored the message elsewhere.
	InDoubt bool `format:"3"`
	// CarriedBefore, in the same answer, means that some carrier may have, perhaps this one.
	CarriedBefore bool `format:"3"`
}

// MaxAnswerBytes is the size at which an answer stops adding messages.
const MaxAnswerBytes = 8 << 20

// messageOverheadBytes covers a message's id, receipt, times and field names.
const messageOverheadBytes = 320

// answerBytes returns the most that the message in slot i takes in an answer.
func answerBytes(b *block, i int) int {
	return encodedBytes(int(b.sizes[i]), b.binary, b.subject, b.rank(i).entity) + b.kinshipBytes() + b.provenanceBytes + b.senderBytes +
		b.own.answerBytes()
}

// encodedBytes returns the most that a message takes as JSON. It allows for a binary payload to be written in base64,
// and for every byte of the entity to need an escape of six.
func encodedBytes(size int, binary bool, subject, entity string) int {
	if binary {
		size += size / 3
	}
	return size + len(subject) + 6*len(entity) + messageOverheadBytes
}

// message returns the message in slot i as callers see it.
func (p *project) message(b *block, i int, content Content) Message {
	slot, rank := &b.slots[i], b.rank(i)
	message := Message{
		ID:              p.formatID(b.id(i)),
		Subject:         b.subject,
		Payload:         content.Payload,
		Meta:            content.Meta,
		Attempts:        int(slot.attempts),
		PushedAt:        b.pushedAt,
		ExpiresAt:       b.expiry(i),
		State:           slot.phase.state(),
		Reason:          slot.reason,
		Entity:          rank.publicEntity(),
		Priority:        int(rank.priority),
		Binary:          content.Binary,
		Origin:          content.Origin,
		By:              content.By,
		Own:             b.own,
		Cancelling:      slot.cancelled,
		MovedFrom:       content.movedFrom,
		FirstReceivedAt: slot.firstReceivedAt,
		Retrying:        slot.phase == retrying,
		Parent:          p.parentID(b),
		BeenDead:        slot.beenDead && slot.phase != dead,
	}
	if content.firstID != 0 {
		message.FirstID = p.formatID(content.firstID)
	}
	if slot.phase == locked {
		message.LockedUntil = slot.due
		message.RunUntil = slot.runUntil
	} else {
		message.ReadyAt = slot.due
	}
	return message
}
