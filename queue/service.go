// Package queue is the durable queue's service, on which the native and SQS APIs stand. It checks and admits calls, and turns
// them into commands for the state machine in queue/state.
//
// Any node takes any call, and the leader serves it. Everything that is a choice (which queues a pattern means now,
// which waiting call is served, when to let time pass) is made by the leader's dispatcher, and lives in memory: a new
// leader starts with none of it and loses nothing.
//
// Errors unwrap to a *problem.Problem, unless they are the cause of a context's end.
package queue

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/busq/busq/bus"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/queue/dispatch"
	"github.com/busq/busq/queue/room"
	"github.com/busq/busq/queue/state"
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
	// values takes retained values to this node's subscriptions.
	values *announcer

	// These are used while the node leads. The dispatcher, the scheduler and the consumers are those of its latest term.
	dispatcher  atomic.Pointer[dispatch.Dispatcher]
	answers     answerRooms
	scanners    *scanners
	totals      totalsCache
	feedReaders feedReaders
	announcer   *announcer
	scheduler   atomic.Pointer[scheduler]
	consumers   atomic.Pointer[consumerTable]
}

type route[Call, Answer any] = func(context.Context, Call, time.Duration) (Answer, error)

// routes are the calls that the leader serves.
type routes struct {
	push         route[PushCall, Pushed]
	handOut      route[HandOutCall, []state.Message]
	lockNext     route[lockNextCall, Locked]
	settle       route[SettleCall, Settled]
	reply        route[replyCall, struct{}]
	remove       route[change[state.Remove], int64]
	purge        route[change[state.Purge], int64]
	redriveCount route[change[state.Redrive], int64]
	redrive      route[change[state.Redrive], Redriven]
	find         route[query, state.Message]
	setPolicy    route[change[state.SetPolicy], int64]
	configure    route[change[state.Configure], state.Settings]
	settings     route[query, state.Settings]
	policies     route[query, []state.Policy]
	summary      route[query, state.Summary]
	list         route[query, state.Listing]
	peek         route[query, state.Page]
	message      route[query, state.Message]
	outcome      route[query, state.Outcome]
	history      route[query, state.Events]
	feed         route[query, state.Events]

	setSchedule  route[change[state.SetSchedule], state.Schedule]
	schedule     route[query, state.Schedule]
	schedules    route[query, state.Schedules]
	setBinding   route[change[state.SetBinding], int64]
	bindings     route[query, state.Bindings]
	move         route[moveCall, moved]
	limitProject route[change[state.LimitProject], state.Project]
	projects     route[query, state.Projects]
	consumers    route[query, Consumers]
	applied      route[query, uint64]

	declare      route[change[state.Declare], state.Declaration]
	declared     route[query, state.Declaration]
	declarations route[query, state.Declarations]
	startTask    route[change[state.StartTask], state.MoveTask]
	cancelTask   route[change[state.RunTask], state.MoveTask]
}

// New registers the queue with a node that has not started.
func New(node *raft.Node, b *bus.Bus) *Service {
	s := &Service{
		node: node, bus: b, scanners: newScanners(),
		admission:   admission{bodies: room.New(bodyRoomBytes, nil)},
		totals:      totalsCache{byPattern: map[totalsName]cachedTotals{}},
		feedReaders: feedReaders{projects: map[string]*subject.Trie[*watch]{}},
		announcer:   newAnnouncer(func(project string, pushed []bus.Pushed) { b.Announce(project, "", pushed) }),
		values:      newAnnouncer(b.Update),
	}
	s.machine.Hears, s.machine.HearsValues = b.Hears, b.HearsValues
	s.answers.freed = func() { s.dispatcher.Load().RoomFreed() }
	s.dispatcher.Store(dispatch.New()) // it is given no call, since this node does not lead yet
	s.consumers.Store(newConsumerTable())
	s.routes = routes{
		push:         raft.Route(node, "queue.push", s.servePush),
		handOut:      raft.Route(node, "queue.hand-out", s.serveHandOut),
		lockNext:     raft.RouteSince(2, node, "queue.lock-next", s.serveLockNext),
		settle:       raft.Route(node, "queue.settle", s.serveSettle),
		reply:        raft.Route(node, "queue.reply", s.serveReply),
		remove:       raft.Route(node, "queue.remove", serveChange[state.Remove](s)),
		purge:        raft.Route(node, "queue.purge", serveChange[state.Purge](s)),
		redriveCount: raft.Route(node, "queue.redrive", s.serveRedriveCount),
		redrive:      raft.RouteSince(2, node, "queue.redrive-report", s.serveRedrive),
		find:         queryRoute(2, node, "queue.find", serveQuery(s, readFound, lookup)),
		setPolicy:    raft.Route(node, "queue.set-policy", serveChange[state.SetPolicy](s)),
		configure:    raft.Route(node, "queue.configure", s.serveConfigure),
		settings:     queryRoute(1, node, "queue.settings", serveQuery(s, s.readSettings, lookup)),
		policies:     queryRoute(1, node, "queue.policies", serveQuery(s, readPolicies, lookup)),
		summary:      queryRoute(1, node, "queue.summary", serveQuery(s, readSummary, lookup)),
		list:         queryRoute(1, node, "queue.list", serveQuery(s, s.readListing, scanning)),
		peek:         queryRoute(1, node, "queue.peek", serveQuery(s, readPage, scanning)),
		message:      queryRoute(1, node, "queue.message", serveQuery(s, readMessage, lookup)),
		history:      queryRoute(1, node, "queue.history", serveQuery(s, readHistory, lookup)),
		outcome:      queryRoute(1, node, "queue.outcome", s.serveOutcome),
		feed:         queryRoute(1, node, "queue.feed", s.serveFeed),

		setSchedule:  raft.RouteSince(2, node, "queue.set-schedule", s.serveSetSchedule),
		schedule:     queryRoute(2, node, "queue.schedule", serveQuery(s, readSchedule, lookup)),
		schedules:    queryRoute(2, node, "queue.schedules", serveQuery(s, readSchedules, scanning)),
		setBinding:   raft.RouteSince(2, node, "queue.set-binding", serveChange[state.SetBinding](s)),
		bindings:     queryRoute(2, node, "queue.bindings", serveQuery(s, readBindings, scanning)),
		move:         raft.RouteSince(2, node, "queue.move", s.serveMove),
		limitProject: raft.RouteSince(2, node, "queue.limit-project", s.serveLimitProject),
		projects:     queryRoute(2, node, "queue.projects", serveQuery(s, readProjects, scanning)),
		consumers:    queryRoute(2, node, "queue.consumers", serveQuery(s, s.readConsumers, scanning)),
		applied:      queryRoute(2, node, "queue.applied", serveQuery(s, s.readApplied, lookup)),

		declare:      raft.RouteSince(2, node, "queue.declare", s.serveDeclare),
		declared:     queryRoute(2, node, "queue.declared", serveQuery(s, readDeclared, lookup)),
		declarations: queryRoute(2, node, "queue.declarations", serveQuery(s, readDeclarations, scanning)),
		startTask:    raft.RouteSince(2, node, "queue.start-task", serveTask[state.StartTask](s)),
		cancelTask:   raft.RouteSince(2, node, "queue.cancel-task", serveTask[state.RunTask](s)),
	}
	node.Register(raft.KindQueue, &applier{Service: s})
	node.BeforeLead(s.lead)
	return s
}

func (s *Service) epoch() uint64 { return xxhash.Sum64String(s.node.ClusterID()) }
