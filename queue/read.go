package queue

import (
	"context"
	"errors"
	"hash/maphash"
	"time"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue/dispatch"
	"github.com/busq/busq/queue/room"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

// A reading works out a query's answer from a view.
type reading[Answer any] = func(*state.View, query) (Answer, *problem.Refusal)

// A cost says whether a reading looks a few things up, or may go through many.
type cost bool

const (
	lookup   cost = false
	scanning cost = true
)

// scanners let a project scan on one core at a time, so that the log keeps the others. Projects share them by hash.
type scanners struct {
	seed  maphash.Seed
	turns [64]chan struct{}
}

func newScanners() *scanners {
	s := &scanners{seed: maphash.MakeSeed()}
	for i := range s.turns {
		s.turns[i] = make(chan struct{}, 1)
	}
	return s
}

func (s *scanners) of(project string) chan struct{} {
	return s.turns[maphash.String(s.seed, project)%uint64(len(s.turns))]
}

// view reads a project as this node has it.
func (s *Service) view(project string, now int64, read func(*state.View)) {
	s.node.View(func(stored log.Reader) { read(s.machine.Read(stored, project, now)) })
}

// serveQuery makes a reading linearizable. It waits for an entry through the
// log, which proves that this node still leads and gives the time of the read,
// and for any queue that the reading finds to be behind that time to catch up.
func serveQuery[Answer any](s *Service, reading reading[Answer], cost cost) route[query, Answer] {
	return func(ctx context.Context, q query, _ time.Duration) (answer Answer, err error) {
		now, err := s.node.Barrier(ctx)
		for err == nil {
			var behind string
			if answer, behind, err = read(ctx, s, q, now, reading, cost); behind == "" {
				return answer, err
			}
			if err = s.dispatcher.Load().Do(ctx, dispatch.CatchUp(q.Project, behind)); errors.Is(err, raft.ErrOutcomeUnknown) {
				err = raft.ErrNotLeader // the query changed nothing, and the next leader may try
			}
		}
		return answer, err
	}
}

// read runs a reading once there is room for its answer. If it names a queue that is behind, there is no answer.
func read[Answer any](ctx context.Context, s *Service, q query, now int64, reading reading[Answer], cost cost) (answer Answer, behind string, err error) {
	claim := claim{room: s.answers.of(ctx), holder: room.Holder{Project: q.Project, Flow: "read " + q.Subject}}
	defer func() { claim.grant.Release() }()
	for err == nil {
		var refusal *problem.Refusal
		var bytes int
		err = s.inTurn(ctx, q.Project, cost, func() {
			s.view(q.Project, now, func(v *state.View) {
				v.Room = &claim
				answer, refusal = reading(v, q)
				behind, bytes = v.Behind, v.Bytes
			})
		})
		switch {
		case err != nil || behind != "":
			return *new(Answer), behind, err
		case claim.least > 0:
			err = claim.await(ctx)
		default:
			if claim.grant.Bytes > 0 {
				claim.grant.Resize(bytes)
				releaseOnDelivery(ctx, claim.grant)
				claim.grant = room.Grant{}
			}
			return answer, "", refused(refusal)
		}
	}
	return *new(Answer), "", err
}

func (s *Service) inTurn(ctx context.Context, project string, cost cost, read func()) error {
	if cost == scanning {
		turn := s.scanners.of(project)
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	read()
	return nil
}

// A claim is a reading's room. least and most are what it asked for in vain.
type claim struct {
	room        *room.Room
	holder      room.Holder
	grant       room.Grant
	least, most int
}

// Reserve implements state.Room.
func (c *claim) Reserve(least, most int) int {
	if c.grant.Bytes < least {
		c.grant.Release()
		if c.grant = c.room.TryReserve(c.holder, least, most); c.grant.Bytes == 0 {
			c.least, c.most = least, most
		}
	}
	return c.grant.Bytes
}

func (c *claim) await(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, dispatch.Patience, raft.ErrOverloaded)
	defer cancel()
	c.grant, err = c.room.Reserve(ctx, c.holder, c.least, c.most)
	c.least, c.most = 0, 0
	return err
}
