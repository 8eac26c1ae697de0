package wire

import "encoding/json"

// A Scope says how far a bus message travels.
type Scope string

// The values of Scope.
const (
	// ScopeAll also reaches other projects' subscriptions that hear broadcasts.
	ScopeAll     Scope = "all"
	ScopeProject Scope = "project"
)

// A Send is a message to send in a batch.
type Send struct {
	Subject string            `json:"subject"`
	Payload json.RawMessage   `json:"payload"`
	Scope   Scope             `json:"scope,omitzero"`
	Meta    map[string]string `json:"meta,omitzero"`
	Hops    int               `json:"hops,omitzero"`
}

// A SendBatch sends messages in order.
type SendBatch struct {
	Messages []Send `json:"messages"`
}

// Sent answers a send. A group counts as one receiver.
type Sent struct {
	Receivers int `json:"receivers"`
}

// SentBatch answers a SendBatch.
type SentBatch struct {
	Receivers []int `json:"receivers"`
}

// A Response answers a bus request. Project is the receiver's project.
type Response struct {
	Payload json.RawMessage `json:"payload"`
	Project string          `json:"project"`
	// By is the name of the token that replied. It is left out across projects.
	By string `json:"by,omitzero"`
}

// A Reply answers a request, on the bus or queued, with one of its two fields.
type Reply struct {
	Payload json.RawMessage `json:"payload,omitzero"`
	Error   *ReplyError     `json:"error,omitzero"`
}

// A ReplyError declines a request. Code is rejected unless it is no_reply or
// receiver_busy.
type ReplyError struct {
	Code    Code            `json:"code,omitzero"`
	Message string          `json:"message,omitzero"`
	Details json.RawMessage `json:"details,omitzero"`
}

// Subscribe asks for a subscription. Broadcasts and Queued are on when nil.
type Subscribe struct {
	Patterns   []string `json:"patterns"`
	Group      string   `json:"group,omitzero"`
	Broadcasts *bool    `json:"broadcasts,omitzero"`
	Queued     *bool    `json:"queued,omitzero"`
	Requests   bool     `json:"requests,omitzero"`
	Name       string   `json:"name,omitzero"`
	// Retained starts the subscription with the newest message of each entity in each matching queue whose policy has retain.
	Retained bool `json:"retained,omitzero"`
}

// Subscribed answers a Subscribe.
type Subscribed struct {
	ID string `json:"id"`
}

// Patterns replaces a subscription's patterns.
type Patterns struct {
	Patterns []string `json:"patterns"`
}

// A Subscription is one listener, as a list shows it.
type Subscription struct {
	ID         string   `json:"id,omitzero"`
	Name       string   `json:"name,omitzero"`
	Patterns   []string `json:"patterns"`
	Group      string   `json:"group,omitzero"`
	Broadcasts bool     `json:"broadcasts"`
	Queued     bool     `json:"queued"`
	Requests   bool     `json:"requests"`
	// Node holds the subscription, and By is the name of its token.
	Node     string `json:"node"`
	By       string `json:"by,omitzero"`
	Present  bool   `json:"present"`
	Retained bool   `json:"retained,omitzero"`
}

// Subscriptions lists who listens in a project.
type Subscriptions struct {
	Subscriptions []Subscription `json:"subscriptions"`
}

// A BusMessage is what a subscription hears. A request has ReplyTo and
// Deadline, and the copy of a push has QueuedID.
type BusMessage struct {
	Seq      uint64            `json:"seq"`
	Subject  string            `json:"subject"`
	Payload  json.RawMessage   `json:"payload"`
	Project  string            `json:"project"`
	Scope    Scope             `json:"scope"`
	Hops     int               `json:"hops"`
	SentAt   Time              `json:"sent_at"`
	Meta     map[string]string `json:"meta,omitzero"`
	QueuedID string            `json:"queued_id,omitzero"`
	ReplyTo  string            `json:"reply_to,omitzero"`
	Deadline Time              `json:"deadline,omitzero"`
	// By is the name of the token that sent the message. It is left out across projects.
	By string `json:"by,omitzero"`

	// Only the copy of a push has the remaining fields. Message describes the first four.
	Entity   string `json:"entity,omitzero"`
	Priority int    `json:"priority,omitzero"`
	Binary   bool   `json:"binary,omitzero"`
	Origin   string `json:"origin,omitzero"`
	// Omitted means that the payload is past MaxPayloadBytes, and null here.
	Omitted bool `json:"omitted,omitzero"`
	// Retained marks the stored values that a subscription starts with.
	Retained bool `json:"retained,omitzero"`
	// Removed says how a retained value went, with nothing to replace it: expired, taken, deleted or purged. The payload is null.
	Removed string `json:"removed,omitzero"`
}

// A Poll answers a subscription's long-poll. Cursor is the option after of the next poll.
type Poll struct {
	Messages []BusMessage `json:"messages"`
	Cursor   uint64       `json:"cursor"`
	Dropped  uint64       `json:"dropped"`
}

// Dropped is the data of a stream's "dropped" event.
type Dropped struct {
	Dropped uint64 `json:"dropped"`
}
