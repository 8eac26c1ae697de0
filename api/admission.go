package api

import (
	"context"
	"sync/atomic"

	"github.com/busq/busq/api/wire"
)

// What one node has in flight at most. Past these it answers overloaded.
const (
	maxWorkingCalls = 4096
	// maxWaitingCalls bounds long-polls and streams, which cost a goroutine each.
	maxWaitingCalls = 50_000
	// maxBytesInFlight bounds bodies being read or served and answers being written.
	maxBytesInFlight = 64 << 20
	// smallBytes is a body that is not counted, so that locks can be settled and
	// bytes freed however full the node is.
	smallBytes = 4 << 10
	// maxPeeks bounds the peeks being gathered. Nothing else slows them, as the
	// log does a hand-out, so more wait their turn.
	maxPeeks = 4
)

// admission counts what is in flight.
type admission struct {
	working, waiting, bytes atomic.Int64
	// refused counts the calls turned away at each limit.
	refused struct{ working, waiting, bytes atomic.Uint64 }
	peeks   chan struct{}
}

var (
	errTooManyCalls = problem(wire.CodeOverloaded, "this node has %d calls in progress; retry shortly, or send batches", maxWorkingCalls)
	errTooManyWaits = problem(wire.CodeOverloaded, "this node has %d polls and streams open; retry shortly, or use another node", maxWaitingCalls)
	errTooManyBytes = problem(wire.CodeOverloaded, "this node has %d MiB of bodies in flight; retry shortly", maxBytesInFlight>>20)
)

func newAdmission() *admission { return &admission{peeks: make(chan struct{}, maxPeeks)} }

func (a *admission) enter(waits, bulky bool) error {
	if bulky && a.bytes.Load() > maxBytesInFlight {
		a.refused.bytes.Add(1)
		return errTooManyBytes
	}
	if waits {
		return claim(&a.waiting, 1, maxWaitingCalls, &a.refused.waiting, errTooManyWaits)
	}
	return claim(&a.working, 1, maxWorkingCalls, &a.refused.working, errTooManyCalls)
}

func (a *admission) reserve(bytes int64) error {
	return claim(&a.bytes, bytes, maxBytesInFlight, &a.refused.bytes, errTooManyBytes)
}

func (a *admission) leave(waits bool, bytes int64) {
	if waits {
		a.waiting.Add(-1)
	} else {
		a.working.Add(-1)
	}
	if bytes != 0 {
		a.bytes.Add(-bytes)
	}
}

func (a *admission) awaitPeek(ctx context.Context) (done func(), err error) {
	select {
	case a.peeks <- struct{}{}:
		return func() { <-a.peeks }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func claim(used *atomic.Int64, amount, limit int64, refusals *atomic.Uint64, refusal error) error {
	if used.Add(amount) <= limit {
		return nil
	}
	used.Add(-amount)
	refusals.Add(1)
	return refusal
}
