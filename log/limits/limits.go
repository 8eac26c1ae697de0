// Package limits holds the limits that the API puts on a call, and the way that it writes durations. It imports
// nothing else of busq, so that the queue, the bus, the server and the Go client all share one definition.
package limits

import "time"

// Limits on a message.
const (
	// MaxPayloadBytes is the largest payload on the bus, and in a queue whose policy sets no max_payload.
	MaxPayloadBytes = 256 << 10
	// MaxQueuePayloadBytes is the largest max_payload that a policy may set.
	MaxQueuePayloadBytes = 4 << 20
	// MaxPayloadDepth is how deeply the arrays and objects of a JSON payload may nest.
	MaxPayloadDepth = 256
	MaxEntityBytes  = 256
	MaxPriority     = 9
	MaxMetaEntries  = 16
	// MaxMetaBytes bounds the names and values of a message's meta, together.
	MaxMetaBytes = 4 << 10
	// MaxImportedBytes bounds an imported message's payload and meta together, in place of MaxMetaBytes. It has room for
	// whatever SQS accepts, whose attributes can grow fourfold as JSON.
	MaxImportedBytes = 5 << 20
	MaxHops          = 8
	// MaxProgressBytes bounds the JSON that the holder of a lock stores with the message.
	MaxProgressBytes = 1 << 10
	// MaxChildren is the most children that one message may have, and MaxTreeDepth the most levels of them.
	MaxChildren  = 10_000_000
	MaxTreeDepth = 16
)

// Limits on a call.
const (
	MaxBodyBytes = 8 << 20
	// MaxBatch bounds the messages, receipts or ids in a body, and the option max.
	MaxBatch = 1000
	// MaxCheckpoints bounds the checkpoints of one token in one project.
	MaxCheckpoints         = 100
	MaxIdempotencyKeyBytes = 255
	MaxWait                = 60 * time.Second
	MinLease               = time.Second
	MaxLease               = 12 * time.Hour
	MinRequestTimeout      = 100 * time.Millisecond
	MaxRequestTimeout      = 60 * time.Second
)

// Limits on a rule.
const (
	// MaxBindingPatterns is the most patterns that a binding may copy from.
	MaxBindingPatterns = 64
	// MinEvery is a schedule's shortest interval.
	MinEvery = time.Second
)
