// Package queue is the durable queue's service, on which the native and SQS APIs stand. It checks and admits calls,
// and turns them into commands for the state machine in queue/state.
//
// Any node takes any call, and the leader serves it. The leader's dispatcher makes every choice: which queues a
// pattern means now, which waiting call is served, and when time passes. Those choices live in memory, so a new
// leader starts with none of them and loses nothing.
//
// Errors unwrap to a *problem.Problem, unless they are the cause of a context's end.
package queue

import (
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/busq/busq/bus"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/queue/dispatch"
	"github.com/busq/busq/queue/room"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/queue/state/stats"
	"github.com/busq/busq/raft"
)

// A Service is one node's queue.
type Service struct {
	node      *raft.Node
	bus       *bus.Bus
	machine   state.Machine
	routes    routes
	admission admission
	counts    counts
	scanTurns *scanTurns
	waiters   messageWaiters
	// queueStats has the figures of each queue.
	queueStats *stats.Table
	// values takes retained values to this node's subscriptions.
	values *announcer
	// applying is the index of the latest log entry whose queue commands this node has begun to apply.
	applying atomic.Uint64

	// These are used only while the node leads.
	answers     answerMemory
	totals      totalsCache
	feedReaders feedReaders
	announcer   *announcer

	// These are replaced each time that the node begins to lead.
	dispatcher atomic.Pointer[dispatch.Dispatcher]
	scheduler  atomic.Pointer[scheduler]
	consumers  atomic.Pointer[consumerTable]
}

// New registers the queue with a node that has not started.
func New(node *raft.Node, b *bus.Bus) *Service {
	s := &Service{
		node:        node,
		bus:         b,
		scanTurns:   newScanTurns(),
		queueStats:  stats.New(),
		admission:   admission{bodies: room.New(bodyMemoryBytes, nil)},
		totals:      totalsCache{byPattern: map[totalsName]cachedTotals{}},
		feedReaders: feedReaders{projects: map[string]*subject.Trie[*feedWatch]{}},
		announcer:   newAnnouncer(b.Announce),
		values:      newAnnouncer(b.Update),
	}
	s.machine.Follows = s.waiters.waitIn
	s.machine.Hears = b.Hears
	s.machine.HearsValues = b.HearsValues
	b.SetValueSource(valueSource{Service: s})
	s.answers.freed = func() { s.dispatcher.Load().MemoryFreed() }
	s.dispatcher.Store(dispatch.New()) // This one is given no call, since the node does not lead yet.
	s.consumers.Store(newConsumerTable())
	s.routes = s.registerRoutes()
	node.Register(raft.KindQueue, &applier{Service: s, replayThrough: node.LastLogged()})
	node.BeforeLead(s.lead)
	return s
}

// epoch identifies the cluster in ids and receipts.
func (s *Service) epoch() uint64 { return xxhash.Sum64String(s.node.ClusterID()) }
