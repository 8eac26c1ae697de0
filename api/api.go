// Package api serves busq over HTTP. Its handlers translate and decide nothing:
// queue, bus, auth and raft do the work.
//
// Every call takes one path, in dispatch.go: token, role, options, admission,
// body, handler. What each route allows is in the table in routes.go, so a
// handler never sees a role, an option or a body that its route does not take.
// A payload is validated here, once, and is opaque bytes from then on. A call
// for the SQS door takes the same steps in sqs.go.
package api

import (
	"context"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/busq/busq/api/auth"
	"github.com/busq/busq/api/console"
	"github.com/busq/busq/api/internal/sqs"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus"
	"github.com/busq/busq/queue"
	"github.com/busq/busq/raft"
)

// Config is the node that an API serves.
type Config struct {
	Node    *raft.Node
	Queue   *queue.Service
	Bus     *bus.Bus
	Tokens  *auth.Service
	Metrics *Metrics
	// CORSOrigins are the pages that may call. None means any.
	CORSOrigins []string
	// SQSSecrets make the keys of the SQS door. None means the admin tokens.
	SQSSecrets []string
	Logger     *slog.Logger
}

// StallTimeout is how long a caller may take over a request's headers, or over
// the next part of a body in either direction.
const StallTimeout = 10 * time.Second

// An API is one node's HTTP handler.
type API struct {
	node    *raft.Node
	queue   *queue.Service
	bus     *bus.Bus
	tokens  *auth.Service
	metrics *Metrics
	origins []string
	logger  *slog.Logger
	router  http.Handler
	console http.Handler
	nonces  nonces

	sqs        *sqs.Door
	keys       *auth.Keys
	sqsActions map[string]*endpoint

	// routed is set once the node has been ready with every peer's bus routes.
	routed atomic.Bool

	draining context.Context
	drain    context.CancelFunc
}

// New returns the handler for a node.
func New(config Config) *API {
	a := &API{
		node: config.Node, queue: config.Queue, bus: config.Bus, tokens: config.Tokens, metrics: config.Metrics,
		origins: config.CORSOrigins, logger: config.Logger, console: console.Handler(),
	}
	a.draining, a.drain = context.WithCancel(context.Background())
	a.sqs, a.keys, a.sqsActions = sqs.New(a.queue), a.tokens.Keys(config.SQSSecrets), a.sqsEndpoints()
	a.router = a.newRouter(routes())
	a.metrics.watch(a)
	return a
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) { a.router.ServeHTTP(w, r) }

// Drain refuses new calls and ends those that wait, with an error on which
// callers try another node. Calls that are doing work finish it.
func (a *API) Drain() { a.drain() }

var errDraining = problem(wire.CodeUnavailable, "this node is shutting down; call another")
