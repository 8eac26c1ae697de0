package client

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
)

// maxMergedBytes keeps a merged call, envelope and all, within nginx's default limit on a body.
const maxMergedBytes = 1000 << 10

// errGoAlone tells a caller that the shared call did nothing for it, and that it should make its own.
var errGoAlone = errors.New("make the call alone")

// A merger has one call under way at most. Callers that arrive meanwhile share the next.
type merger[Item, Result any] struct {
	// send makes one call for all the riders, and sets the result or the error of each.
	send func(ctx context.Context, riders []*rider[Item, Result])
	// size, if set, gives an item's bytes.
	size func(Item) int

	mu      sync.Mutex
	busy    bool
	waiting []*rider[Item, Result]
}

// A rider is one caller's part in a merged call.
type rider[Item, Result any] struct {
	item   Item
	result Result
	err    error

	ctx  context.Context
	done chan struct{}
	trip *trip // nil until its call has begun; guarded by the merger's mu
}

// A trip is a merged call under way. It is cancelled once every rider has given up.
type trip struct {
	aboard atomic.Int64
	cancel context.CancelFunc
}

func (m *merger[Item, Result]) do(ctx context.Context, item Item) (Result, error) {
	r := &rider[Item, Result]{item: item, ctx: ctx}
	m.mu.Lock()
	if !m.busy {
		m.busy = true
		m.mu.Unlock()
		m.send(ctx, []*rider[Item, Result]{r})
		m.handOver()
		return r.result, r.err
	}
	r.done = make(chan struct{})
	m.waiting = append(m.waiting, r)
	m.mu.Unlock()

	select {
	case <-r.done:
		return r.result, r.err
	case <-ctx.Done():
		m.mu.Lock()
		defer m.mu.Unlock()
		if r.trip != nil && r.trip.aboard.Add(-1) == 0 {
			r.trip.cancel()
		}
		var none Result
		return none, ctx.Err()
	}
}

// handOver lets the caller that went alone return, leaving those that arrived meanwhile to a goroutine.
func (m *merger[Item, Result]) handOver() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.busy = len(m.waiting) > 0; m.busy {
		go m.drain()
	}
}

func (m *merger[Item, Result]) drain() {
	for {
		// The callers that were just answered often call again at once. Yielding lets them into this batch.
		runtime.Gosched()
		ctx, cancel := context.WithCancel(context.Background())
		riders := m.board(&trip{cancel: cancel})
		if len(riders) == 0 {
			cancel()
			return
		}
		m.send(ctx, riders)
		cancel()
		for _, r := range riders {
			close(r.done)
		}
	}
}

// board takes the next batch, passing over callers that have given up. If there is none, the merger is free.
func (m *merger[Item, Result]) board(t *trip) []*rider[Item, Result] {
	m.mu.Lock()
	defer m.mu.Unlock()
	riders := make([]*rider[Item, Result], 0, min(len(m.waiting), MaxBatch))
	for bytes := 0; len(m.waiting) > 0 && len(riders) < MaxBatch; m.waiting = m.waiting[1:] {
		r := m.waiting[0]
		if r.ctx.Err() == nil && m.size != nil {
			if bytes += m.size(r.item); bytes > maxMergedBytes && len(riders) > 0 {
				break
			}
		}
		if m.waiting[0] = nil; r.ctx.Err() != nil {
			continue
		}
		r.trip = t
		riders = append(riders, r)
	}
	t.aboard.Store(int64(len(riders)))
	m.busy = len(riders) > 0
	return riders
}

// failAll gives every rider the error of their shared call. A refusal may be the fault of just one of them, and
// changed nothing, so then each tries alone.
func failAll[Item, Result any](riders []*rider[Item, Result], err error) {
	if len(riders) > 1 && Code(err) != "" && !transient(err) {
		err = errGoAlone
	}
	for _, r := range riders {
		r.err = err
	}
}
