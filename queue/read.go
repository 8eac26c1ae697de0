package queue

import (
	"context"
	"errors"
	"time"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue/dispatch"
	"github.com/busq/busq/queue/room"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

// A reading works out a query's answer from a view.
type reading[Query, Answer any] = func(*state.View, Query) (Answer, *problem.Refusal)

// view reads a project as this node has it.
func (s *Service) view(project string, now int64, read func(*state.View)) {
	s.node.View(func(stored log.Reader) { read(s.machine.Read(stored, project, now)) })
}

// maxCatchUpWait is how long a query waits for a queue to apply the deadlines that are due. After that it is answered
// from the queue as it stands, in which a message keeps its state until its deadline has been applied.
const maxCatchUpWait = time.Second

// serveQuery makes a reading linearizable. It waits for an entry through the log, which proves that this node still
// leads and gives the time of the read. If the reading finds a queue behind that time, it lets the queue catch up for
// at most maxCatchUpWait, and reads again.
func serveQuery[Query query, Answer any](s *Service, reading reading[Query, Answer], cost cost) leaderCall[Query, Answer] {
	return func(ctx context.Context, q Query, _ time.Duration) (Answer, error) {
		var none Answer
		giveUpAt := time.Now().Add(maxCatchUpWait)
		now, err := s.node.Barrier(ctx)
		if err != nil {
			return none, err
		}
		for {
			options := readOptions{now: now, cost: cost, acceptBehind: !time.Now().Before(giveUpAt)}
			answer, behind, err := read(ctx, s, q, reading, options)
			if behind == "" {
				return answer, err
			}
			if err := s.awaitCatchUp(ctx, q.project(), behind, giveUpAt); err != nil {
				return none, err
			}
		}
	}
}

var errStillBehind = errors.New("the queue has not caught up")

// awaitCatchUp returns once a queue has caught up, or at the time giveUpAt.
func (s *Service) awaitCatchUp(ctx context.Context, project, subject string, giveUpAt time.Time) error {
	ctx, cancel := context.WithDeadlineCause(ctx, giveUpAt, errStillBehind)
	defer cancel()
	err := s.dispatcher.Load().Do(ctx, dispatch.CatchUp(project, subject))
	switch {
	case errors.Is(err, errStillBehind):
		return nil
	case errors.Is(err, raft.ErrOutcomeUnknown):
		return raft.ErrNotLeader // The query changed nothing, so the next leader may try it.
	default:
		return err
	}
}

type readOptions struct {
	// now is the cluster time of the read.
	now  int64
	cost cost
	// acceptBehind asks for an answer even from a queue that has deadlines left to apply.
	acceptBehind bool
}

// read runs a reading, and keeps memory reserved for its answer until that is delivered. If the reading meets a
// queue that is behind, read names the queue in place of an answer.
func read[Query query, Answer any](
	ctx context.Context, s *Service, q Query, reading reading[Query, Answer], options readOptions,
) (_ Answer, behind string, _ error) {
	var none Answer
	memory := reservation{budget: s.answers.of(ctx), holder: room.Holder{Project: q.project(), Flow: "read " + q.target()}}
	defer func() { memory.grant.Release() }()
	for {
		var answer Answer
		var refusal *problem.Refusal
		var after state.View // This is the view as the reading left it.
		err := s.viewInTurn(ctx, q, options, func(v *state.View) {
			v.Memory = &memory
			answer, refusal = reading(v, q)
			if v.Bytes == 0 && options.cost == scanning && !memory.denied() {
				v.Bytes = memory.reserveFor(encodeValue(answer))
			}
			after = *v
		})
		switch {
		case err != nil:
			return none, "", err
		case after.Behind != "" && !options.acceptBehind:
			return none, after.Behind, nil
		case memory.denied():
			answer = none // The answer must not stay in memory during the wait.
			if err := memory.await(ctx); err != nil {
				return none, "", err
			}
		case !after.Unfinished:
			memory.keepUntilDelivered(ctx, after.Bytes)
			return answer, "", refused(refusal)
		}
	}
}

// viewInTurn runs a lookup at once, and a scan when it has its turn. A scan that waits too long is refused as overloaded.
func (s *Service) viewInTurn(ctx context.Context, q query, options readOptions, read func(*state.View)) error {
	if options.cost == lookup {
		s.view(q.project(), options.now, read)
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, dispatch.Patience, raft.ErrOverloaded)
	defer cancel()
	return s.scanTurns.run(ctx, q.project(), q.target(), func() { s.view(q.project(), options.now, read) })
}
