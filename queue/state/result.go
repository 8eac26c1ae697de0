package state

import "github.com/busq/busq/log/problem"

// A Result is the answer to one command. Each command's comment names the fields that it fills.
type Result struct {
	// Again means that the command spent its budget on catching up and did nothing else. It should be proposed again
	// once the queue named by Behind has been swept.
	Again  bool
	Behind string
	// Refusal is the command's error. A refused command has changed nothing, except that a Move keeps what it moved
	// before it stopped.
	Refusal *problem.Refusal

	// IDs has the id of each message in a push.
	IDs []string
	// Messages has the messages that were handed out.
	Messages []Message
	// Truncated means that a hand-out ended because its answer was full, not because it reached Max.
	Truncated bool
	// Bytes is the size of a hand-out's answer. If that was truncated, Needs is the size of the message that did not fit.
	Bytes, Needs int
	// Repeated means that a push or a lock was answered from the record of its idempotency key.
	Repeated bool
	// Failed lists the positions of the receipts that no longer hold their messages.
	Failed []int
	// Gone lists the positions of receipts whose messages are no longer stored, or are in a queue that the call may not use.
	Gone []int
	// Count is the number of messages that were purged, redriven or moved, or of schedules that ran.
	Count int64
	// Expired is the number of messages that a redrive left dead because they are past their expiry.
	Expired int64
	// Kept lists the positions of the messages that a push did not store, because an earlier message stands for them.
	Kept []int
	// Replaced is the number of messages that a push removed under if_waiting=replace.
	Replaced int64
	// Copies lists the copies that bindings made, sorted by subject. It is filled only for a push of one message.
	Copies []Copy
	// Refused is the number of schedules whose push was rejected.
	Refused     int64
	Schedule    *Schedule
	Project     *Project
	Declaration *Declaration
	Task        *MoveTask
	Status      *Status
	// Left is the number of chosen messages that a move could not move.
	Left int64
	// Until is when a pushed message expires, or when an extended lease ends.
	Until int64
	// Next is the block at which a redrive or a move continues, or zero if it is complete.
	Next     uint64
	Settings Settings

	Effects Effects
}

// A Copy identifies a message that a binding stored.
type Copy struct{ Subject, ID string }

// Effects tell the leader that proposed a command whom to wake, and what to count, once the command is applied.
type Effects struct {
	Project string
	// Offers lists the queues that the command touched and that have something to hand out.
	Offers []Offer
	// Announcements lists the messages that became ready for the first time.
	Announcements []Announcement
	// Outcomes lists the ids of the queued requests that ended.
	Outcomes []string
	// Recorded lists the subjects that gained history events.
	Recorded []string
	// LockKey is the idempotency key of a lock that was given messages.
	LockKey []byte
	// RulesChanged means that a policy or the settings changed, so any queue may have more to hand out, or be due sooner.
	RulesChanged bool
	// RulesPattern is the pattern of the policy that changed. It is empty if the settings changed.
	RulesPattern string
	// Due is when the project next needs a Tick, or zero.
	Due int64
	// Values lists the messages that were stored in queues with the retain policy, and the values that went from them.
	// Unlike the other effects, it is filled on every node that has a subscriber to them.
	Values []Announcement
	// Changed has the numbers of the messages whose status or lock may have changed. It too is filled on every node, if
	// Machine.Follows says so.
	Changed []uint64
	// TreeCancelled means that more messages have been cancelled than Changed lists. It is set on the same nodes.
	TreeCancelled bool
	// Copied is the number of copies that bindings stored, and Skipped the number that they left out.
	Copied, Skipped int
	// Moved is the number of messages that a move took or copied.
	Moved int
	// Expired is the number of messages that were removed because they expired.
	Expired int
}

// An Offer says how many messages a queue could hand out, and the highest priority among them. It takes no account of
// the queue's rate or max_locked.
type Offer struct {
	Subject  string
	Count    int
	Priority int
}
