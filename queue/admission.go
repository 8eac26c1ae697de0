package queue

import (
	"context"
	"sync/atomic"

	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue/dispatch"
	"github.com/busq/busq/queue/room"
)

// What one node has in flight at most, through all its APIs.
const (
	maxWorkingCalls = 4096
	// maxWaitingCalls bounds long-polls and streams, which cost a goroutine each.
	maxWaitingCalls = 50_000
	// bodyRoomBytes is for bodies being read or served. Large ones are a flow of their own, so that they leave
	// room for a call that settles locks.
	bodyRoomBytes  = 48 << 20
	largeBodyBytes = 1 << 20
)

// SmallBodyBytes is how much of a body may be read without asking for room.
const SmallBodyBytes = room.SmallBytes

var (
	errTooManyCalls = problem.Refuse(problem.CodeOverloaded, "this node has %d calls in progress; retry shortly, or send batches", maxWorkingCalls)
	errTooManyWaits = problem.Refuse(problem.CodeOverloaded, "this node has %d polls and streams open; retry shortly, or use another node", maxWaitingCalls)
	errTooManyBytes = problem.Refuse(problem.CodeOverloaded, "this node has had no room for so large a body for %s; retry shortly", dispatch.Patience)
)

type admission struct {
	working, waiting callLimit
	bodies           *room.Room
	refusedBodies    atomic.Uint64
}

type callLimit struct {
	used    atomic.Int64
	refused atomic.Uint64
}

func (l *callLimit) claim(calls, most int64) bool {
	if l.used.Add(calls) <= most {
		return true
	}
	l.used.Add(-calls)
	l.refused.Add(1)
	return false
}

// An Admission is one call's share of its node. An API gets one before it reads the call's body, and leaves once
// the answer is written.
type Admission struct {
	node             *admission
	project          string
	working, waiting int64
	body             room.Grant
}

// Admit lets a call in, or refuses it as overloaded.
func (s *Service) Admit(project string, waits bool) (a Admission, err error) {
	a = Admission{node: &s.admission, project: project}
	switch {
	case waits:
		err = a.AddWaits(1)
	case s.admission.working.claim(1, maxWorkingCalls):
		a.working = 1
	default:
		err = errTooManyCalls
	}
	return a, err
}

// AddWaits admits the parts of a call that each wait by themselves.
func (a *Admission) AddWaits(count int) error {
	if !a.node.waiting.claim(int64(count), maxWaitingCalls) {
		return errTooManyWaits
	}
	a.waiting += int64(count)
	return nil
}

// AwaitBody waits until there is room for a body of at most this size. It may be called once.
func (a *Admission) AwaitBody(ctx context.Context, bytes int) (err error) {
	holder := room.Holder{Project: a.project}
	if bytes > largeBodyBytes {
		holder.Flow = "large"
	}
	if a.body = a.node.bodies.TryReserve(holder, bytes, bytes); a.body.Bytes > 0 {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, dispatch.Patience, errTooManyBytes)
	defer cancel()
	if a.body, err = a.node.bodies.Reserve(ctx, holder, bytes, bytes); err != nil {
		a.node.refusedBodies.Add(1)
	}
	return err
}

// BodyRead gives back the room that the body turned out not to need.
func (a *Admission) BodyRead(bytes int) { a.body.Resize(min(bytes, a.body.Bytes)) }

// Charge counts bytes that are held for the caller until release is called. It is too late to refuse them, but they
// leave less room for the project's bodies. Any goroutine may call it.
func (a *Admission) Charge(bytes int) (release func()) {
	if bytes <= room.SmallBytes {
		return func() {}
	}
	grant := a.node.bodies.Charge(room.Holder{Project: a.project, Flow: "held"}, bytes)
	return grant.Release
}

// Leave ends the admission.
func (a *Admission) Leave() {
	a.node.working.used.Add(-a.working)
	a.node.waiting.used.Add(-a.waiting)
	a.body.Release()
}
