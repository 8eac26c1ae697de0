// Package queue is the durable queue's service. It turns calls into commands
// for the state machine in queue/state, and parks the calls that wait.
//
// Any node takes any call, and the leader serves it. Everything that is a choice
// (which queues a pattern means now, which waiting call to wake, when to let
// time pass) is made here, on the leader, and lives in memory: a new leader
// starts with none of it and loses nothing.
//
// Errors are *raft.Refusal, with a code from the HTTP API, or raft's own.
package queue

import (
	"context"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/busq/busq/bus"
	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

// A Service is one node's queue.
type Service struct {
	node      *raft.Node
	bus       *bus.Bus
	machine   state.Machine
	routes    routes
	waiting   waitingRoom
	followers followers
	turns     turns
	alarm     *alarm
}

type route[Call, Answer any] = func(context.Context, Call, time.Duration) (Answer, error)

// routes are the calls that the leader serves.
type routes struct {
	push      route[PushCall, Pushed]
	handOut   route[HandOutCall, []state.Message]
	settle    route[SettleCall, Settled]
	reply     route[replyCall, struct{}]
	remove    route[change[state.Remove], int64]
	purge     route[change[state.Purge], int64]
	redrive   route[change[state.Redrive], int64]
	revive    route[change[state.Redrive], Redriven]
	find      route[query, state.Message]
	setPolicy route[change[state.SetPolicy], int64]
	configure route[change[state.Configure], state.Settings]
	settings  route[query, state.Settings]
	policies  route[query, []state.Policy]
	summary   route[query, state.Summary]
	list      route[query, state.Listing]
	peek      route[query, state.Page]
	message   route[query, state.Message]
	outcome   route[query, state.Outcome]
	history   route[query, state.Events]
	feed      route[query, state.Events]
}

// New registers the queue with a node that has not started.
func New(node *raft.Node, b *bus.Bus) *Service {
	s := &Service{node: node, bus: b, alarm: newAlarm()}
	s.routes = routes{
		push:      raft.Route(node, "queue.push", s.servePush),
		handOut:   raft.Route(node, "queue.hand-out", s.serveHandOut),
		settle:    raft.Route(node, "queue.settle", s.serveSettle),
		reply:     raft.Route(node, "queue.reply", s.serveReply),
		remove:    raft.Route(node, "queue.remove", serveChange[state.Remove](s)),
		purge:     raft.Route(node, "queue.purge", serveChange[state.Purge](s)),
		redrive:   raft.Route(node, "queue.redrive", s.serveRedriveCount),
		revive:    raft.RouteSince(2, node, "queue.revive", s.serveRedrive),
		find:      queryRoute(2, node, "queue.find", serveQuery(s, readFound)),
		setPolicy: raft.Route(node, "queue.set-policy", serveChange[state.SetPolicy](s)),
		configure: raft.Route(node, "queue.configure", s.serveConfigure),
		settings:  queryRoute(1, node, "queue.settings", serveQuery(s, s.readSettings)),
		policies:  queryRoute(1, node, "queue.policies", serveQuery(s, readPolicies)),
		summary:   queryRoute(1, node, "queue.summary", serveQuery(s, readSummary)),
		list:      queryRoute(1, node, "queue.list", serveQuery(s, readListing)),
		peek:      queryRoute(1, node, "queue.peek", serveQuery(s, readPage)),
		message:   queryRoute(1, node, "queue.message", serveQuery(s, readMessage)),
		history:   queryRoute(1, node, "queue.history", serveQuery(s, readHistory)),
		outcome:   queryRoute(1, node, "queue.outcome", s.serveOutcome),
		feed:      queryRoute(1, node, "queue.feed", s.serveFeed),
	}
	node.Register(raft.KindQueue, &applier{service: s})
	node.OnLead(s.keepTime)
	return s
}

// Census counts the messages that this node holds, in all projects, and names
// the deepest queues. It asks no leader, so it may be behind.
func (s *Service) Census(deepest int) (census state.Census) {
	s.node.View(func(stored log.Reader) { census = s.machine.Census(stored, deepest) })
	return census
}

// Waiting counts the takes and locks that are parked on this node.
func (s *Service) Waiting() int { return s.waiting.count() }

func (s *Service) epoch() uint64 { return xxhash.Sum64String(s.node.ClusterID()) }

// view reads a project as this node has it.
func (s *Service) view(project string, now int64, read func(*state.View)) {
	s.node.View(func(stored log.Reader) { read(s.machine.Read(stored, project, now)) })
}

// propose commits a command, as often as it takes for its queues to catch up.
func (s *Service) propose(ctx context.Context, caller Caller, command state.Command) (*state.Result, error) {
	stamp := state.Stamp{Project: caller.Project, By: caller.Name, Epoch: s.epoch(), Settings: s.machine.Settings()}
	encoded := state.Encode(stamp, command)
	if err := s.node.Need(pack.VersionOf(encoded)); err != nil {
		return nil, err
	}
	for {
		applied, err := s.node.Propose(ctx, raft.KindQueue, encoded)
		if err != nil {
			return nil, err
		}
		if result := applied.(*state.Result); !result.Again {
			return result, refused(result.Refusal)
		}
	}
}

// refused turns a refusal, if there is one, into an error that crosses nodes.
func refused(refusal *state.Refusal) error {
	if refusal == nil {
		return nil
	}
	return &raft.Refusal{Code: refusal.Code, Detail: refusal.Detail}
}
