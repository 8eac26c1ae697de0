package server

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/busq/busq/api/server/auth"
	"github.com/busq/busq/api/server/metrics"
	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/api/server/sqs"
	"github.com/busq/busq/bus"
	"github.com/busq/busq/queue"
	"github.com/busq/busq/raft"
)

// handlerConfig is the node that a handler serves.
type handlerConfig struct {
	Node    *raft.Node
	Queue   *queue.Service
	Bus     *bus.Bus
	Tokens  *auth.Service
	Keys    *auth.Keys
	Metrics *metrics.Metrics
	// CORSOrigins are the pages that may call. None means any.
	CORSOrigins []string
	Logger      *slog.Logger
}

// StallTimeout is how long a caller may take over a request's headers, or over
// the next part of a body in either direction.
const StallTimeout = rest.StallTimeout

// A handler is one node's HTTP handler.
type handler struct {
	router http.Handler
	drain  context.CancelFunc
}

// newHandler returns the handler for a node.
func newHandler(config handlerConfig) *handler {
	config.Metrics.Attach(metrics.Sources{
		Node: config.Node, Queue: config.Queue, Bus: config.Bus, Tokens: config.Tokens,
	})
	draining, drain := context.WithCancel(context.Background())
	b := &rest.Backend{
		Node: config.Node, Queue: config.Queue, Bus: config.Bus, Tokens: config.Tokens,
		Keys: config.Keys, SQS: sqs.New(config.Queue),
		Metrics: config.Metrics,
		Logger:  config.Logger, CORSOrigins: config.CORSOrigins, Draining: draining,
	}
	return &handler{router: rest.NewRouter(b, routes()), drain: drain}
}

func (a *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { a.router.ServeHTTP(w, r) }

// Drain refuses new calls and ends those that wait, with an error on which
// callers try another node. Calls that are doing work finish it.
func (a *handler) Drain() { a.drain() }
