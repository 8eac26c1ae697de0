// Package wire holds the JSON types of busq's HTTP API, its error codes and its
// limits. It imports nothing of the server, so that clients can share it
// with the server. api/openapi.yaml is the reference for what each field means.
//
// A payload is a json.RawMessage. Decoding keeps its bytes, but encoding/json
// compacts and escapes it when encoding, so code that must keep a payload byte
// for byte appends it to the body by hand.
package wire

import (
	"time"

	"github.com/busq/busq/log/limits"
)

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
	// HeaderRulesLeft names the schedules and bindings that a token had made, in the answer to its revocation.
	HeaderRulesLeft = "Busq-Rules-Left"
)

// DefaultProject is where an admin or a monitor acts unless it names a project.
const DefaultProject = "default"

// Limits on a call. Package limits says what each one bounds.
const (
	MaxPayloadBytes        = limits.MaxPayloadBytes
	MaxQueuePayloadBytes   = limits.MaxQueuePayloadBytes
	MaxEntityBytes         = limits.MaxEntityBytes
	MaxPriority            = limits.MaxPriority
	MaxBindingPatterns     = limits.MaxBindingPatterns
	MinEvery               = limits.MinEvery
	MaxPayloadDepth        = limits.MaxPayloadDepth
	MaxBodyBytes           = limits.MaxBodyBytes
	MaxBatch               = limits.MaxBatch
	MaxMetaEntries         = limits.MaxMetaEntries
	MaxMetaBytes           = limits.MaxMetaBytes
	MaxIdempotencyKeyBytes = limits.MaxIdempotencyKeyBytes
	MaxHops                = limits.MaxHops
	MaxProgressBytes       = limits.MaxProgressBytes
	MaxChildren            = limits.MaxChildren
	MaxTreeDepth           = limits.MaxTreeDepth
	MaxWait                = limits.MaxWait
	MinLease               = limits.MinLease
	MaxLease               = limits.MaxLease
	MinRequestTimeout      = limits.MinRequestTimeout
	MaxRequestTimeout      = limits.MaxRequestTimeout
)

// The defaults of a call's options.
const (
	DefaultLease          = 10 * time.Minute
	DefaultRequestTimeout = 5 * time.Second
	DefaultPageSize       = 100
	// ClientWait is the long-poll that clients use, short of proxies' timeouts.
	ClientWait = 25 * time.Second
)
