// Package wire holds the JSON types of busq's HTTP API, its error codes and its
// limits. It imports only the standard library, so that clients can share it
// with the server. api/openapi.yaml is the reference for what each field means.
//
// A payload is a json.RawMessage. Decoding keeps its bytes, but encoding/json
// compacts and escapes it when encoding, so code that must keep a payload byte
// for byte appends it to the body by hand.
package wire

import "time"

// Headers that busq defines or gives a meaning to.
const (
	HeaderLeader         = "Busq-Leader"
	HeaderProject        = "Busq-Project"
	HeaderMeta           = "Busq-Meta"
	HeaderMetaPrefix     = "Busq-Meta-"
	HeaderOnce           = "Busq-Once"
	HeaderIdempotencyKey = "Idempotency-Key"
	// HeaderReplayed is "true" on a push that its idempotency key answered.
	HeaderReplayed = "Idempotent-Replayed"
)

// DefaultProject is where an admin or a monitor acts unless it names a project.
const DefaultProject = "default"

// Limits on a call.
const (
	// MaxPayloadBytes holds on the bus, and in a queue whose policy sets no max_payload, which is at most MaxQueuePayloadBytes.
	MaxPayloadBytes      = 256 << 10
	MaxQueuePayloadBytes = 4 << 20
	MaxEntityBytes       = 256
	MaxPriority          = 9
	// MaxBindingPatterns bounds a binding's from.
	MaxBindingPatterns = 64
	// MinEvery is a schedule's shortest interval.
	MinEvery        = time.Second
	MaxPayloadDepth = 256
	MaxBodyBytes    = 8 << 20
	// MaxBatch bounds the messages, receipts or ids in a body, and the option max.
	MaxBatch       = 1000
	MaxMetaEntries = 16
	// MaxMetaBytes bounds the names and values of a message's meta, together.
	MaxMetaBytes           = 4 << 10
	MaxIdempotencyKeyBytes = 255
	MaxHops                = 8
	MaxWait                = 60 * time.Second
	MinLease               = time.Second
	MaxLease               = 12 * time.Hour
	MinRequestTimeout      = 100 * time.Millisecond
	MaxRequestTimeout      = 60 * time.Second
)

// What a call gets when it does not say.
const (
	DefaultLease          = 10 * time.Minute
	DefaultRequestTimeout = 5 * time.Second
	DefaultPageSize       = 100
	// ClientWait is the long-poll that clients use, short of proxies' timeouts.
	ClientWait = 25 * time.Second
)
