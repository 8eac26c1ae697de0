package queue

import (
	"context"
	"time"

	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

// A leaderCall runs on the leader, whichever node that is. Its duration is how long it may wait for something to answer.
type leaderCall[Call, Answer any] = func(context.Context, Call, time.Duration) (Answer, error)

// routes are the calls that the leader serves.
type routes struct {
	push     leaderCall[PushCall, Pushed]
	handOut  leaderCall[HandOutCall, []state.Message]
	lockNext leaderCall[lockNextCall, Locked]
	settle   leaderCall[SettleCall, Settled]
	reply    leaderCall[replyCall, struct{}]
	outcome  leaderCall[idQuery, state.Outcome]
	cancel   leaderCall[cancelCall, state.Status]
	status   leaderCall[idQuery, state.Status]
	locks    leaderCall[locksQuery, state.LockReport]

	setCheckpoint leaderCall[change[state.SetCheckpoint], struct{}]
	checkpoint    leaderCall[checkpointQuery, state.Checkpoint]
	checkpoints   leaderCall[checkpointQuery, Checkpoints]

	remove  leaderCall[change[state.Remove], int64]
	purge   leaderCall[change[state.Purge], int64]
	redrive leaderCall[change[state.Redrive], Redriven]
	move    leaderCall[moveCall, Moved]

	summary     leaderCall[queueQuery, state.Summary]
	list        leaderCall[ListQuery, state.Listing]
	peek        leaderCall[PeekQuery, state.Page]
	message     leaderCall[messageQuery, state.Message]
	find        leaderCall[idQuery, state.Message]
	history     leaderCall[idQuery, state.Events]
	feed        leaderCall[feedQuery, state.Events]
	consumers   leaderCall[consumersQuery, Consumers]
	count       leaderCall[CountQuery, state.Tally]
	deadReasons leaderCall[ReasonsQuery, state.DeadReasons]
	copies      leaderCall[idQuery, []state.Copy]
	children    leaderCall[ChildrenQuery, state.Page]
	applied     leaderCall[Caller, uint64]

	setPolicy    leaderCall[change[state.SetPolicy], int64]
	policies     leaderCall[Caller, []state.Policy]
	configure    leaderCall[change[state.Configure], state.Settings]
	settings     leaderCall[Caller, state.Settings]
	setSchedule  leaderCall[change[state.SetSchedule], state.Schedule]
	schedule     leaderCall[scheduleQuery, state.Schedule]
	schedules    leaderCall[SchedulesQuery, state.Schedules]
	setBinding   leaderCall[change[state.SetBinding], int64]
	bindings     leaderCall[pageQuery, state.Bindings]
	limitProject leaderCall[change[state.LimitProject], state.Project]
	project      leaderCall[Caller, state.Project]
	projects     leaderCall[pageQuery, state.Projects]

	declare      leaderCall[change[state.Declare], state.Declaration]
	declared     leaderCall[queueQuery, state.Declaration]
	declarations leaderCall[declarationsQuery, state.Declarations]
	startTask    leaderCall[change[state.StartTask], state.MoveTask]
	cancelTask   leaderCall[change[state.RunTask], state.MoveTask]
}

// registerRoutes gives each call the format that brought it and its name. Nodes of different releases call each
// other by these names, so a released name never changes.
func (s *Service) registerRoutes() routes {
	return routes{
		push:     register(s, 1, "queue.push", s.servePush),
		handOut:  register(s, 1, "queue.hand-out", s.serveHandOut),
		lockNext: register(s, 2, "queue.lock-next", s.serveLockNext),
		settle:   register(s, 1, "queue.settle", s.serveSettle),
		reply:    register(s, 1, "queue.reply", s.serveReply),
		outcome:  registerQuery(s, 1, "queue.outcome", s.serveOutcome),
		cancel:   register(s, 3, "queue.cancel", s.serveCancel),
		status:   registerQuery(s, 3, "queue.status", serveQuery(s, readStatus, lookup)),
		locks:    registerQuery(s, 3, "queue.locks", serveQuery(s, s.readLocks, lookup)),

		setCheckpoint: register(s, 3, "queue.set-checkpoint", s.serveSetCheckpoint),
		checkpoint:    registerQuery(s, 3, "queue.checkpoint", serveQuery(s, readCheckpoint, scanning)),
		checkpoints:   registerQuery(s, 3, "queue.checkpoints", serveQuery(s, readCheckpoints, scanning)),

		remove:  register(s, 1, "queue.remove", serveChange[state.Remove](s)),
		purge:   register(s, 1, "queue.purge", s.servePurge),
		redrive: register(s, 2, "queue.redrive-report", s.serveRedrive),
		move:    register(s, 2, "queue.move", s.serveMove),

		summary:     registerQuery(s, 1, "queue.summary", serveQuery(s, readSummary, lookup)),
		list:        registerQuery(s, 1, "queue.list", s.serveList),
		peek:        registerQuery(s, 1, "queue.peek", serveQuery(s, readPage, scanning)),
		message:     registerQuery(s, 1, "queue.message", serveQuery(s, readMessage, lookup)),
		find:        registerQuery(s, 2, "queue.find", serveQuery(s, readFound, lookup)),
		history:     registerQuery(s, 1, "queue.history", serveQuery(s, readHistory, scanning)),
		feed:        registerQuery(s, 1, "queue.feed", s.serveFeed),
		consumers:   registerQuery(s, 2, "queue.consumers", serveQuery(s, s.readConsumers, scanning)),
		count:       registerQuery(s, 3, "queue.count", serveQuery(s, readCount, scanning)),
		deadReasons: registerQuery(s, 3, "queue.dead-reasons", serveQuery(s, readDeadReasons, scanning)),
		copies:      registerQuery(s, 3, "queue.copies", serveQuery(s, readCopies, scanning)),
		children:    registerQuery(s, 3, "queue.children", serveQuery(s, readChildren, scanning)),
		applied:     registerQuery(s, 2, "queue.applied", serveQuery(s, s.readApplied, lookup)),

		setPolicy:    register(s, 1, "queue.set-policy", serveChange[state.SetPolicy](s)),
		policies:     registerQuery(s, 1, "queue.policies", serveQuery(s, readPolicies, scanning)),
		configure:    register(s, 1, "queue.configure", s.serveConfigure),
		settings:     registerQuery(s, 1, "queue.settings", serveQuery(s, s.readSettings, lookup)),
		setSchedule:  register(s, 2, "queue.set-schedule", s.serveSetSchedule),
		schedule:     registerQuery(s, 2, "queue.schedule", serveQuery(s, readSchedule, scanning)),
		schedules:    registerQuery(s, 2, "queue.schedules", serveQuery(s, readSchedules, scanning)),
		setBinding:   register(s, 2, "queue.set-binding", serveChange[state.SetBinding](s)),
		bindings:     registerQuery(s, 2, "queue.bindings", serveQuery(s, readBindings, scanning)),
		limitProject: register(s, 2, "queue.limit-project", s.serveLimitProject),
		project:      registerQuery(s, 3, "queue.project", serveQuery(s, readProject, scanning)),
		projects:     registerQuery(s, 2, "queue.projects", serveQuery(s, readProjects, scanning)),

		declare:      register(s, 2, "queue.declare", s.serveDeclare),
		declared:     registerQuery(s, 2, "queue.declared", serveQuery(s, readDeclared, lookup)),
		declarations: registerQuery(s, 2, "queue.declarations", serveQuery(s, readDeclarations, scanning)),
		startTask:    register(s, 2, "queue.start-task", serveTask[state.StartTask](s)),
		cancelTask:   register(s, 2, "queue.cancel-task", serveTask[state.RunTask](s)),
	}
}

// register makes a call that the leader serves. The leader refuses it with upgrade_needed if the call itself, or a
// field that it sets, came with a format that is not in force yet.
func register[Call, Answer any](s *Service, since int, name string, serve leaderCall[Call, Answer]) leaderCall[Call, Answer] {
	return raft.RouteSince(since, s.node, name, func(ctx context.Context, call Call, wait time.Duration) (Answer, error) {
		if s.node.Format() < pack.MaxVersion {
			if err := s.node.Need(max(since, pack.VersionOf(encodeValue(call)))); err != nil {
				var none Answer
				return none, err
			}
		}
		return serve(ctx, call, wait)
	})
}

// encodeValue returns a call or an answer as it would pass between nodes.
func encodeValue[T any](value T) []byte { return pack.Encode(valueRecord{pointer: &value}) }

type valueRecord struct{ pointer any }

func (v valueRecord) Fields(c *pack.Codec) { pack.Value(c, v.pointer) }

// checked makes a call, unless its check found a fault.
func checked[Call, Answer any](
	ctx context.Context, k *check, send leaderCall[Call, Answer], call Call, wait time.Duration,
) (Answer, error) {
	if k.err != nil {
		var none Answer
		return none, k.err
	}
	return send(ctx, call, wait)
}
