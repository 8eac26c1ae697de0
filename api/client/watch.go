package client

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/busq/busq/api/wire"
)

const (
	// jobWatchInterval is how long a job runs before its worker watches it, and the least time between two watches.
	jobWatchInterval = 250 * time.Millisecond
	// minWatchLife is how long a watch goes on although a newer one has replaced it. On a slow link, a worker that
	// keeps starting jobs would otherwise cut every watch before its answer.
	minWatchLife = 2 * time.Second
)

// Watch waits up to wait, 60 s at most, until one of up to [MaxBatch] locked messages is cancelled or its receipt no longer
// holds. It is for a program that locks by itself: [Client.Work] watches its own jobs.
func (c *Client) Watch(ctx context.Context, wait time.Duration, receipts ...string) (wire.Watched, error) {
	return fetch[wire.Watched](ctx, c, &call{
		method: http.MethodPost, path: "/v1/locks/watch", body: encode(wire.Receipts{Receipts: receipts}),
		wait: wait, longPoll: true, expect: `"cancelled"`,
	})
}

// A watcher tells a worker's handlers that their jobs have been cancelled or lost.
type watcher struct {
	worker *worker
	calls  sync.WaitGroup
	// failing is set from a watch that fails until one succeeds, so that a run of failures is reported once.
	failing atomic.Bool
}

// run keeps a watch open on the jobs that have run for jobWatchInterval, until ctx ends. It starts a new one when the last
// has been answered, or lacks a job.
func (w *watcher) run(ctx context.Context) {
	defer w.calls.Wait()
	var current context.Context
	replace := func() {}
	for sleep(ctx, jobWatchInterval) == nil {
		receipts, grown := w.jobsToWatch()
		if !grown && current != nil && current.Err() == nil {
			continue
		}
		replace()
		current = nil
		replace = func() {}
		if len(receipts) > 0 {
			current, replace = w.start(ctx, receipts)
		}
	}
}

// jobsToWatch returns the receipts for the next watch, and whether the last one lacks any of them.
func (w *watcher) jobsToWatch() (receipts []string, grown bool) {
	w.worker.mu.Lock()
	defer w.worker.mu.Unlock()
	now := time.Now()
	for receipt, j := range w.worker.jobs {
		if j.stopCause != nil || j.selfSettled() || now.Sub(j.startedAt) < jobWatchInterval {
			continue
		}
		receipts = append(receipts, receipt)
		grown = grown || !j.watched
		j.watched = true
	}
	return receipts, grown
}

// start begins a watch, in as many calls as the receipts need. The context ends with the first of their answers.
func (w *watcher) start(ctx context.Context, receipts []string) (_ context.Context, replace func()) {
	ctx, end := context.WithCancel(ctx)
	for batch := range slices.Chunk(receipts, MaxBatch) {
		w.calls.Go(func() {
			defer end()
			w.call(ctx, batch)
		})
	}
	cutAt := time.Now().Add(minWatchLife)
	return ctx, func() { time.AfterFunc(time.Until(cutAt), end) }
}

func (w *watcher) call(ctx context.Context, receipts []string) {
	watched, err := w.worker.client.Watch(ctx, LongPoll, receipts...)
	switch {
	case err == nil:
		w.failing.Store(false)
		w.worker.withJobs(watched.Cancelled, (*job).noteCancel)
		w.worker.withJobs(watched.Lost, (*job).lose)
	case ctx.Err() == nil:
		// During a rolling upgrade nothing can be cancelled yet, so that refusal is no news.
		if reported := w.failing.Swap(true); !reported && Code(err) != string(wire.CodeUpgradeNeeded) {
			w.worker.report(fmt.Errorf("watching for cancelled jobs: %w", err))
		}
		_ = sleep(ctx, maxBackoff)
	}
}
