package client

import (
	"context"
	"fmt"
	"slices"
)

// renewalsPerLease leaves time for an election between a renewal that fails and the lease's end.
const renewalsPerLease = 3

// renewLeases keeps the worker's locks alive until ctx ends. It extends all of them in one call. That includes a
// cancelled job during its grace, so that the next message of its entity does not start beside it.
func (w *worker) renewLeases(ctx context.Context) {
	for sleep(ctx, w.options.Lease/renewalsPerLease) == nil {
		for receipts := range slices.Chunk(w.heldReceipts(), MaxBatch) {
			w.extend(ctx, receipts)
		}
	}
}

func (w *worker) heldReceipts() (receipts []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for receipt, j := range w.jobs {
		if j.mayHoldLock() {
			receipts = append(receipts, receipt)
		}
	}
	return receipts
}

func (w *worker) extend(ctx context.Context, receipts []string) {
	_, err := w.client.Extend(ctx, w.options.Lease, receipts...)
	lost := failedReceipts(err)
	if err != nil && len(lost) == 0 {
		if ctx.Err() == nil {
			w.report(fmt.Errorf("extending leases: %w", err))
		}
		return
	}
	w.withJobs(lost, (*job).lose)
	w.withJobs(receipts, func(j *job) {
		if j.mayHoldLock() {
			j.lapse.Reset(w.options.Lease)
		}
	})
}

// withJobs calls change, under the worker's mutex, for each of the receipts whose job is still running.
func (w *worker) withJobs(receipts []string, change func(*job)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, receipt := range receipts {
		if j := w.jobs[receipt]; j != nil {
			change(j)
		}
	}
}
