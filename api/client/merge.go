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
	// send makes one call for all the callers, and sets the result or the error of each.
	send func(ctx context.Context, callers []*mergedCaller[Item, Result])
	// size, if set, gives an item's bytes.
	size func(Item) int

	mu      sync.Mutex
	busy    bool
	waiting []*mergedCaller[Item, Result]
}

// A mergedCaller is one caller's part in a merged call.
type mergedCaller[Item, Result any] struct {
	item   Item
	result Result
	err    error

	ctx        context.Context
	done       chan struct{}
	mergedCall *mergedCall // nil until its call has begun; guarded by the merger's mu
}

// A mergedCall is a merged call under way. It is cancelled once every caller has given up.
type mergedCall struct {
	remaining atomic.Int64
	cancel    context.CancelFunc
}

func (m *merger[Item, Result]) do(ctx context.Context, item Item) (Result, error) {
	r := &mergedCaller[Item, Result]{item: item, ctx: ctx}
	m.mu.Lock()
	if !m.busy {
		m.busy = true
		m.mu.Unlock()
		m.send(ctx, []*mergedCaller[Item, Result]{r})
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
		if r.mergedCall != nil && r.mergedCall.remaining.Add(-1) == 0 {
			r.mergedCall.cancel()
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
		callers := m.nextBatch(&mergedCall{cancel: cancel})
		if len(callers) == 0 {
			cancel()
			return
		}
		m.send(ctx, callers)
		cancel()
		for _, r := range callers {
			close(r.done)
		}
	}
}

// nextBatch takes the next batch, passing over callers that have given up. If there is none, the merger is free.
func (m *merger[Item, Result]) nextBatch(t *mergedCall) []*mergedCaller[Item, Result] {
	m.mu.Lock()
	defer m.mu.Unlock()
	callers := make([]*mergedCaller[Item, Result], 0, min(len(m.waiting), MaxBatch))
	for bytes := 0; len(m.waiting) > 0 && len(callers) < MaxBatch; m.waiting = m.waiting[1:] {
		r := m.waiting[0]
		if r.ctx.Err() == nil && m.size != nil {
			if bytes += m.size(r.item); bytes > maxMergedBytes && len(callers) > 0 {
				break
			}
		}
		if m.waiting[0] = nil; r.ctx.Err() != nil {
			continue
		}
		r.mergedCall = t
		callers = append(callers, r)
	}
	t.remaining.Store(int64(len(callers)))
	m.busy = len(callers) > 0
	return callers
}

// failAll gives every caller the error of their shared call. A refusal may be the fault of just one of them, and
// changed nothing, so then each tries alone.
func failAll[Item, Result any](callers []*mergedCaller[Item, Result], err error) {
	if len(callers) > 1 && Code(err) != "" && !transient(err) {
		err = errGoAlone
	}
	for _, r := range callers {
		r.err = err
	}
}
