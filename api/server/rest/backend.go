package rest

import (
	"context"
	"log/slog"
	"time"

	"github.com/busq/busq/api/server/auth"
	"github.com/busq/busq/api/server/metrics"
	"github.com/busq/busq/api/server/sqs"
	"github.com/busq/busq/bus"
	"github.com/busq/busq/queue"
	"github.com/busq/busq/raft"
)

// A Backend holds the parts of the node that serve calls. Every call embeds it.
type Backend struct {
	Node    *raft.Node
	Queue   *queue.Service
	Bus     *bus.Bus
	Tokens  *auth.Service
	Keys    *auth.Keys
	SQS     *sqs.Handler
	Metrics *metrics.Metrics
	Logger  *slog.Logger
	// CORSOrigins are the pages that may call. None means any.
	CORSOrigins []string
	// Draining ends when the node begins to shut down.
	Draining context.Context

	nonces     nonces
	sqsActions map[string]*endpoint
}

// StallTimeout is how long a caller may take over a request's headers, or over the next part of a body in either direction.
const StallTimeout = 10 * time.Second
