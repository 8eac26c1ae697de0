package load

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// retryPause keeps a disturbed client from spinning on a system that refuses at once.
	retryPause = 5 * time.Millisecond
	// longestNap is how long a client that waits for its turn may overlook the end of a run.
	longestNap = 50 * time.Millisecond
)

// A phase is one stretch of load, with its measurements: the warm-up, or the run proper.
type phase struct {
	driver   *driver
	duration time.Duration
	messages int64
	disturb  func(context.Context, func() int64) error

	startedAt time.Duration
	ended     atomic.Bool
	// failed counts the messages of calls that failed, which may never come out.
	failed atomic.Int64
	// turn is held by the client whose call is next, also while it waits. It guards offered.
	turn    sync.Mutex
	offered int64

	calls, endToEnd Histogram
	elapsed         time.Duration
	gapMu           sync.Mutex
	lastAnswerAt    time.Duration
	longestGap      time.Duration
}

// apply returns when the load has ended and, if the workload has receivers, they have caught up.
func (p *phase) apply(ctx context.Context) error {
	d := p.driver
	noise() // This makes the filler of the payloads before the clock starts.
	d.phase.Store(p)
	p.startedAt = d.ledger.now()
	p.lastAnswerAt = p.startedAt
	var clients sync.WaitGroup
	for _, put := range d.puts {
		clients.Go(func() { p.drive(ctx, put) })
	}
	if p.disturb != nil {
		if err := p.disturb(ctx, d.ledger.acknowledged.Load); err != nil {
			d.fail(err)
		}
		p.ended.Store(true)
	}
	clients.Wait()
	err := ctx.Err()
	if err == nil && d.Workload != Push {
		err = d.ledger.settle(ctx)
	}
	p.elapsed = d.ledger.now() - p.startedAt
	if d.Rate > 0 {
		p.elapsed = max(p.elapsed, d.dueAfter(p.offered)) // The interval after the last call counts too.
	}
	return err
}

func (p *phase) drive(ctx context.Context, put Put) {
	d := p.driver
	payloads := make([][]byte, d.Batch)
	for {
		first, count, due := p.next(ctx)
		if count == 0 {
			return
		}
		for i := range count {
			payloads[i] = appendStamped(payloads[i][:0], first+int64(i), due, d.Size)
		}
		switch err := put(ctx, payloads[:count]); {
		case err == nil:
			p.answered(due)
			d.ledger.acknowledge(first, count)
		case p.disturb != nil:
			p.failed.Add(int64(count))
			time.Sleep(retryPause)
		default:
			d.fail(fmt.Errorf("%s: %w", d.Workload, err))
		}
	}
}

// next waits until a call is due and there is room for it, and numbers its messages. Its count is 0 once the phase is over.
func (p *phase) next(ctx context.Context) (first int64, count int, due time.Duration) {
	d := p.driver
	p.turn.Lock()
	defer p.turn.Unlock()
	count = d.Batch
	if p.messages > 0 {
		count = int(min(int64(count), p.messages-p.offered))
	}
	if d.Rate > 0 {
		due = p.startedAt + d.dueAfter(p.offered)
	}
	if count == 0 || p.over(ctx, max(due, d.ledger.now())) {
		return 0, 0, 0
	}
	for d.ledger.now() < due && ctx.Err() == nil {
		nap(min(due-d.ledger.now(), longestNap))
	}
	if d.backlog > 0 && d.ledger.await(ctx, d.ledger.issued.Load()-p.failed.Load()-d.backlog) != nil {
		return 0, 0, 0
	}
	if d.Rate == 0 {
		due = d.ledger.now()
	}
	p.offered += int64(count)
	return d.ledger.issued.Add(int64(count)) - int64(count), count, due
}

func (p *phase) over(ctx context.Context, at time.Duration) bool {
	return ctx.Err() != nil || p.ended.Load() || p.duration > 0 && at-p.startedAt >= p.duration
}

func (p *phase) answered(due time.Duration) {
	p.gapMu.Lock()
	defer p.gapMu.Unlock()
	now := p.driver.ledger.now()
	p.calls.Add(now - due)
	p.longestGap = max(p.longestGap, now-p.lastAnswerAt)
	p.lastAnswerAt = now
}
