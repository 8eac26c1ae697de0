package client

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// renewalsPerLease leaves time for an election between a renewal that fails and the lease's end.
const renewalsPerLease = 3

// leases keeps a worker's locks alive. It extends all of them in one call.
type leases struct {
	client *Client
	length time.Duration
	report func(error)

	mu   sync.Mutex
	held map[string]*lease // by receipt
}

// A lease's context ends when the cluster says that the lock is lost, or when it could not be renewed in time.
type lease struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	lapse  *time.Timer
}

func (l *leases) hold(ctx context.Context, receipt string) *lease {
	held := &lease{}
	held.ctx, held.cancel = context.WithCancelCause(ctx)
	held.lapse = time.AfterFunc(l.length, func() { held.cancel(ErrLockLost) })
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held[receipt] = held
	return held
}

func (l *leases) drop(receipt string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.end(receipt, nil)
}

// end forgets a lease, and cancels its handler's context with the cause. The caller holds mu.
func (l *leases) end(receipt string, cause error) {
	if held := l.held[receipt]; held != nil {
		held.lapse.Stop()
		held.cancel(cause)
		delete(l.held, receipt)
	}
}

func (l *leases) renew(ctx context.Context) {
	for sleep(ctx, l.length/renewalsPerLease) == nil {
		l.mu.Lock()
		all := slices.Collect(maps.Keys(l.held))
		l.mu.Unlock()
		for receipts := range slices.Chunk(all, MaxBatch) {
			l.extend(ctx, receipts)
		}
	}
}

func (l *leases) extend(ctx context.Context, receipts []string) {
	_, err := l.client.Extend(ctx, l.length, receipts...)
	lost := failedReceipts(err)
	if err != nil && len(lost) == 0 {
		if ctx.Err() == nil {
			l.report(fmt.Errorf("extending leases: %w", err))
		}
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, receipt := range lost {
		l.end(receipt, ErrLockLost)
	}
	for _, receipt := range receipts {
		if held := l.held[receipt]; held != nil {
			held.lapse.Reset(l.length)
		}
	}
}
