// Package bus is busq's ephemeral path: sends, requests and subscriptions,
// among the nodes that can reach each other. It touches no disk and needs no
// leader.
//
// A subscription lives on the node that made it, its home. Every other node
// keeps a route to it for as long as their link is up. The node that accepts a
// message encodes it once, chooses the receivers from its routes, and sends each
// peer one copy. A subscription's id and a reply_to name their home, so any node
// can relay a call on them.
//
// Invariants:
//   - A message reaches a subscription at most once, and nothing is ever repeated.
//   - No sender waits for a subscriber, and every buffer and table has a limit.
//   - Locks nest in one order: a subscription's, the Bus's, then any other.
//
// Subjects, patterns, payloads and a token's right to them are checked by the
// caller, except where only this package knows the subject: in a reply and a list.
package bus

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/busq/busq/bus/subject"
)

// A Link carries frames between nodes, in order.
type Link interface {
	// Attach sets the handlers. For each peer, up and down alternate and receive
	// runs between them, in order. serve answers a Call in a goroutine of its own;
	// its ctx ends when the caller leaves, once the answer is queued, or before down.
	Attach(up, down func(peer string), receive func(peer string, frame []byte), serve func(ctx context.Context, peer string, frame []byte) []byte)
	// Send never blocks. It is false if the peer is down or too much is queued.
	Send(peer string, frame []byte) bool
	// Call waits for room, and is served after earlier Sends were received.
	Call(ctx context.Context, peer string, frame []byte) ([]byte, error)
}

// Config describes a node.
type Config struct {
	Node string
	// Link may be nil on a node that has no peers.
	Link Link
	// Broadcasts lets messages of scope "all" cross between projects. Without it, nothing that is sent through this node
	// leaves its project, and this node's subscriptions hear no other project, whatever the other nodes allow.
	Broadcasts bool
	Logger     *slog.Logger
}

// A Caller is a token, as the bus knows it.
type Caller struct {
	Project, TokenID, Name string
	Receive                subject.Limit
	// Broadcasts is whether the token may talk across projects.
	Broadcasts bool
}

// A Bus is one node's part of the bus.
type Bus struct {
	node   string
	suffix string // ends every address that this node makes
	link   Link
	logger *slog.Logger

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	correlator Correlator
	usage      bufferUsage
	quotas     quotas
	// largeAnswers holds a slot for each large relayed answer that waits for its link.
	largeAnswers chan struct{}

	turns                    atomic.Uint64 // counts the choices made within groups
	sent, delivered, dropped atomic.Uint64

	mu         sync.RWMutex
	router     router
	byID       map[string]*subscription
	bySerial   map[uint64]*subscription
	lastSerial uint64
	peers      map[string]*peer
}

// New starts a node's bus and attaches it to the link.
func New(config Config) *Bus {
	b := &Bus{
		node: config.Node, suffix: addressSuffix(config.Node), link: config.Link, logger: cmp.Or(config.Logger, slog.Default()),
		router: router{crossesProjects: config.Broadcasts},
		quotas: newQuotas(), largeAnswers: make(chan struct{}, maxLargeAnswers),
		byID: map[string]*subscription{}, bySerial: map[uint64]*subscription{}, peers: map[string]*peer{},
		// A message on its way to this node's last life must not fit a subscription of this one.
		lastSerial: rand.Uint64() >> 1,
	}
	b.usage.limit = maxNodeBufferedBytes
	b.ctx, b.stop = context.WithCancel(context.Background())
	if b.link != nil {
		b.link.Attach(b.peerUp, b.peerDown, b.receive, b.serve)
	}
	return b
}

// Close ends this node's subscriptions and the requests that wait on it.
func (b *Bus) Close() {
	b.mu.Lock()
	b.stop()
	b.mu.Unlock()
	for _, s := range b.subscriptions() {
		s.end(errClosed)
	}
	b.running.Wait()
}

func (b *Bus) subscriptions() []*subscription {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return slices.Collect(maps.Values(b.byID))
}

// Correlator returns the node's one table of callers that wait for a reply.
func (b *Bus) Correlator() *Correlator { return &b.correlator }

// Stats are one node's figures.
type Stats struct {
	Subscriptions, Patterns, PendingRequests, BufferedBytes int64
	// Peers counts the nodes with which this one has exchanged all routes.
	Peers int
	// Sent counts the messages accepted here, Delivered the copies put in this
	// node's buffers, and Dropped those lost to a full buffer or a failed link.
	Sent, Delivered, Dropped uint64
}

// Stats returns the node's figures.
func (b *Bus) Stats() Stats {
	stats := Stats{
		Subscriptions: b.quotas.subscriptions.used(), Patterns: b.quotas.patterns.used(), PendingRequests: b.quotas.requests.used(),
		BufferedBytes: b.usage.used.Load(), Sent: b.sent.Load(), Delivered: b.delivered.Load(), Dropped: b.dropped.Load(),
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, p := range b.peers {
		if p.sentAll.Load() && p.receivedAll {
			stats.Peers++
		}
	}
	return stats
}
