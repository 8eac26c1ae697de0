package wire

import "encoding/json"

// A State is the stage of its life that a queued message is in.
type State string

// The values of State. StateAll is for a purge or a peek.
const (
	StateReady   State = "ready"
	StateLocked  State = "locked"
	StateDelayed State = "delayed"
	StateDead    State = "dead"
	StateAll     State = "all"
)

// A Batch pushes messages and deletes locked ones, all or nothing.
type Batch struct {
	Messages []Draft  `json:"messages"`
	Delete   []string `json:"delete,omitzero"`
	// Checkpoint is stored in the same step. Unless it still has the version that it names, nothing is.
	Checkpoint *CheckpointWrite `json:"checkpoint,omitzero"`
}

// Pushed answers the push of one message. ExpiresAt is zero for never.
type Pushed struct {
	ID        string `json:"id"`
	ExpiresAt Time   `json:"expires_at"`
	// Kept means that nothing was stored, and that ID is the entity's oldest waiting message.
	Kept     bool  `json:"kept,omitzero"`
	Replaced int64 `json:"replaced,omitzero"`
	// Copies is nil unless a binding took the message. It is a pointer so that a Pushed can be compared with ==.
	Copies *Copies `json:"copies,omitzero"`
}

// Copies gives the id of each of a message's copies, by the subject of its queue.
type Copies map[string]string

// PushedBatch answers a Batch.
type PushedBatch struct {
	IDs []string `json:"ids"`
	// Kept lists the positions of the messages that were not stored, and Replaced counts the waiting messages that were removed.
	Kept     []int `json:"kept,omitzero"`
	Replaced int64 `json:"replaced,omitzero"`
}

// A Message is a queued message, as a take, a lock or a peek gives it.
type Message struct {
	ID          string            `json:"id"`
	Subject     string            `json:"subject"`
	Payload     json.RawMessage   `json:"payload"`
	Meta        map[string]string `json:"meta,omitzero"`
	Attempts    int               `json:"attempts"`
	PushedAt    Time              `json:"pushed_at"`
	ExpiresAt   Time              `json:"expires_at"`
	Receipt     string            `json:"receipt,omitzero"`
	LockedUntil Time              `json:"locked_until,omitzero"`
	ReplyTo     string            `json:"reply_to,omitzero"`
	State       State             `json:"state,omitzero"`
	// ReadyAt is when a delayed message becomes ready, in a peek.
	ReadyAt Time   `json:"ready_at,omitzero"`
	Reason  string `json:"reason,omitzero"`
	// Retrying means, in a peek, that a delayed message waits for a retry, which holds up the messages behind it.
	Retrying bool `json:"retrying,omitzero"`
	// BeenDead means, in a peek, that a redrive or a move has revived the message, so that expiry makes it dead again.
	BeenDead bool `json:"been_dead,omitzero"`
	// Cancelling means, in a peek, that a locked message has been cancelled, and ends when its lock does.
	Cancelling bool `json:"cancelling,omitzero"`

	Entity   string `json:"entity,omitzero"`
	Priority int    `json:"priority,omitzero"`
	// Binary means that Payload is a JSON string that holds the bytes in base64.
	Binary bool `json:"binary,omitzero"`
	// Origin is the subject that a binding's copy was pushed to, and FirstID the id that a moved message had first.
	Origin  string `json:"origin,omitzero"`
	FirstID string `json:"first_id,omitzero"`
	// By is the name of the token that pushed the message.
	By string `json:"by,omitzero"`

	// MaxAttempts and RetryDelay are the message's own, if it was pushed with them.
	MaxAttempts *int      `json:"max_attempts,omitzero"`
	RetryDelay  *Duration `json:"retry_delay,omitzero"`
	// MaxRun is the message's own too. RunUntil is when a locked message's attempt fails, under that or its policy's max_run.
	MaxRun   *Duration `json:"max_run,omitzero"`
	RunUntil Time      `json:"run_until,omitzero"`
	// Progress is the value that a holder of the message's lock reported last, in this attempt or an earlier one.
	Progress json.RawMessage `json:"progress,omitzero"`
	// Children is set in a message that was pushed with children, and Parent is the id of a child's parent.
	Children *ChildCounts `json:"children,omitzero"`
	Parent   string       `json:"parent,omitzero"`
	// Hops counts the messages that led to this one. Only a lock gives it.
	Hops int `json:"hops,omitzero"`
	// InDoubt, in a carrier's lock, means that another carrier may have stored the message elsewhere.
	InDoubt bool `json:"in_doubt,omitzero"`
	// CarriedBefore, in such a lock, means that some carrier may have, perhaps this one.
	CarriedBefore bool `json:"carried_before,omitzero"`
}

// Messages answers a take or a lock.
type Messages struct {
	Messages []Message `json:"messages"`
	// Failed lists the receipts of a Lock's Delete that no longer hold.
	Failed []string `json:"failed,omitzero"`
}

// Lock is the body of a lock that first deletes messages.
type Lock struct {
	Delete []string `json:"delete"`
}

// A MessagePage answers a peek. Next is nil on the last page.
type MessagePage struct {
	Messages []Message `json:"messages"`
	// Blocked has the ids of the ready messages that wait behind another of their entity.
	Blocked []string `json:"blocked,omitzero"`
	Next    *string  `json:"next"`
}

// Receipts is the body of a delete or a watch.
type Receipts struct {
	Receipts []string `json:"receipts"`
}

// Release is the body of a release.
type Release struct {
	Receipts []string `json:"receipts"`
	Reason   string   `json:"reason,omitzero"`
	Dead     bool     `json:"dead,omitzero"`
}

// Settled answers a delete, an extend or a release.
type Settled struct {
	Failed      []string `json:"failed"`
	LockedUntil Time     `json:"locked_until,omitzero"`
}

// Counts are a queue's messages by state, and their size.
type Counts struct {
	Ready   int64 `json:"ready"`
	Locked  int64 `json:"locked"`
	Delayed int64 `json:"delayed"`
	Dead    int64 `json:"dead"`
	Bytes   int64 `json:"bytes"`
}

// A Queue is one queue's summary. A list leaves out Policy and SQS.
type Queue struct {
	Subject string `json:"subject"`
	Counts
	OldestReadyAt Time `json:"oldest_ready_at"`
	// Available is how many messages could be locked now. It is nil only while the leader runs the last release.
	Available *int64 `json:"available,omitzero"`
	// HeldBy says why Available is less than Ready, if it is: paused, rate, max_locked, ordered or entities. It is a
	// pointer so that a Queue can be compared with ==.
	HeldBy *[]string `json:"held_by,omitzero"`
	// Paused and Retain repeat those fields of the policy, also in a list.
	Paused bool    `json:"paused,omitzero"`
	Retain bool    `json:"retain,omitzero"`
	Policy *Policy `json:"policy,omitzero"`
	// SQS is set if the queue was created through the SQS API.
	SQS *SQSQueue `json:"sqs,omitzero"`
}

// An SQSQueue holds the attributes and tags that a queue has been given through the SQS API.
type SQSQueue struct {
	Attributes map[string]string `json:"attributes"`
	Tags       map[string]string `json:"tags"`
}

// An SQSQueueRule is all that is needed to create an SQS queue. A name that ends in .fifo makes a FIFO queue.
type SQSQueueRule struct {
	Name string `json:"name,omitzero"`
	// Attributes have SQS's names and values. Those that have their default values are left out.
	Attributes map[string]string `json:"attributes,omitempty"`
	Tags       map[string]string `json:"tags,omitempty"`
}

// An SQSQueuePage lists the queues that were created through the SQS API, by name.
type SQSQueuePage struct {
	Queues []SQSQueueRule `json:"queues"`
	Next   *string        `json:"next"`
}

// A QueuePage lists the queues that hold something. Totals covers every page.
type QueuePage struct {
	Queues []Queue `json:"queues"`
	Totals Totals  `json:"totals"`
	Next   *string `json:"next"`
}

// Totals sums the queues under a pattern.
type Totals struct {
	Counts
}

// Purged answers a purge.
type Purged struct {
	Deleted int64 `json:"deleted"`
}

// Redrive names dead messages to make ready. No body at all means every one.
type Redrive struct {
	IDs []string `json:"ids"`
}

// Redriven answers a redrive.
type Redriven struct {
	Redriven int64 `json:"redriven"`
	// Expired counts the messages left dead because they are past their expiry.
	Expired int64 `json:"expired"`
}

// Moved answers a move.
type Moved struct {
	Moved int64 `json:"moved"`
	// Left is the number of chosen messages that stay: the locked, the expired dead, and those that wait behind one that stays.
	Left int64 `json:"left"`
}

// An Answer is the state of a queued request. Payload is nil until the request has been answered.
type Answer struct {
	ID      string          `json:"id"`
	Payload json.RawMessage `json:"payload,omitzero"`
	// By is the name of the token that answered.
	By string `json:"by,omitzero"`
	// Replaced counts the messages that the request's push removed.
	Replaced int64 `json:"replaced,omitzero"`
}
