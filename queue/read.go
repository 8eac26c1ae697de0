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

// serveQuery makes a reading linearizable. It waits for an entry through the log, which proves that this node still
// leads and gives the time of the read. If the reading finds a queue behind that time, it waits for the queue to
// catch up, and reads again.
func serveQuery[Query query, Answer any](s *Service, reading reading[Query, Answer], cost cost) leaderCall[Query, Answer] {
	return func(ctx context.Context, q Query, _ time.Duration) (Answer, error) {
		var none Answer
		now, err := s.node.Barrier(ctx)
		if err != nil {
			return none, err
		}
		for {
			answer, behind, err := read(ctx, s, q, now, reading, cost)
			if behind == "" {
				return answer, err
			}
			err = s.dispatcher.Load().Do(ctx, dispatch.CatchUp(q.project(), behind))
			if errors.Is(err, raft.ErrOutcomeUnknown) {
				return none, raft.ErrNotLeader // The query changed nothing, so the next leader may try it.
			}
			if err != nil {
				return none, err
			}
		}
	}
}

// read runs a reading, and keeps memory reserved for its answer until that is delivered. If the reading meets a
// queue that is behind, read names the queue in place of an answer.
func read[Query query, Answer any](
	ctx context.Context, s *Service, q Query, now int64, reading reading[Query, Answer], cost cost,
) (_ Answer, behind string, _ error) {
	var none Answer
	memory := reservation{budget: s.answers.of(ctx), holder: room.Holder{Project: q.project(), Flow: "read " + q.target()}}
	defer func() { memory.grant.Release() }()
	for {
		var answer Answer
		var refusal *problem.Refusal
		var bytes int
		err := s.inTurn(ctx, q.project(), cost, func() {
			s.view(q.project(), now, func(v *state.View) {
				v.Memory = &memory
				answer, refusal = reading(v, q)
				behind, bytes = v.Behind, v.Bytes
			})
		})
		if err != nil || behind != "" {
			return none, behind, err
		}
		if !memory.denied() {
			memory.keepUntilDelivered(ctx, bytes)
			return answer, "", refused(refusal)
		}
		if err := memory.await(ctx); err != nil {
			return none, "", err
		}
	}
}
