package queue

import (
	"context"
	"sync/atomic"

	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue/dispatch"
	"github.com/busq/busq/queue/room"
)

// These bound what one node has in flight, through all its APIs.
const (
	maxWorkingCalls = 4096
	// maxWaitingCalls bounds long-polls and streams, which cost a goroutine each.
	maxWaitingCalls = 50_000
	// bodyMemoryBytes is for the bodies of calls that are being read or served. Bodies over largeBodyBytes are
	// accounted apart, so that they leave memory for a call that settles locks.
	bodyMemoryBytes = 48 << 20
	largeBodyBytes  = 1 << 20
)

// SmallBodyBytes is how much of a body may be read without reserving memory.
const SmallBodyBytes = room.SmallBytes

var (
	errTooManyCalls = problem.Refuse(problem.CodeOverloaded,
		"this node has %d calls in progress; retry shortly, or send batches", maxWorkingCalls)
	errTooManyWaits = problem.Refuse(problem.CodeOverloaded,
		"this node has %d polls and streams open; retry shortly, or use another node", maxWaitingCalls)
	errTooManyBytes = problem.Refuse(problem.CodeOverloaded,
		"this node has had no memory for so large a body for %s; retry shortly", dispatch.Patience)
)

type admission struct {
	working, waiting callLimit
	bodies           *room.MemoryBudget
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

// An Admission is one call's share of its node. An API gets one before it reads the call's body, and calls Leave once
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

// AddWaits admits a batch's requests, each of which counts as a call that waits.
func (a *Admission) AddWaits(count int) error {
	if !a.node.waiting.claim(int64(count), maxWaitingCalls) {
		return errTooManyWaits
	}
	a.waiting += int64(count)
	return nil
}

// AwaitBody waits until it has reserved memory for a body of at most this size. It may be called once.
func (a *Admission) AwaitBody(ctx context.Context, bytes int) (err error) {
	holder := room.Holder{Project: a.project}
	if bytes > largeBodyBytes {
		holder.Flow = "large"
	}
	a.body = a.node.bodies.TryReserve(holder, bytes, bytes)
	if a.body.Bytes > 0 {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, dispatch.Patience, errTooManyBytes)
	defer cancel()
	a.body, err = a.node.bodies.Reserve(ctx, holder, bytes, bytes)
	if err != nil {
		a.node.refusedBodies.Add(1)
	}
	return err
}

// BodyRead gives back the memory that the body turned out not to need.
func (a *Admission) BodyRead(bytes int) { a.body.Resize(min(bytes, a.body.Bytes)) }

// Charge counts bytes that are held for the caller until release is called. It is too late to refuse them, but they
// leave less memory for the project's bodies. Any goroutine may call it.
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
