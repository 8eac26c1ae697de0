package heavy

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/busq/busq/bench/load"
)

// shortestShare keeps a load's durations meaningful at a tiny scale.
const shortestShare = 0.1

// A trial is one run of a load.
type trial struct {
	Config
	books
	transport *http.Transport
	refused   atomic.Int64
	// background holds calls that last until the trial ends.
	background sync.WaitGroup
	// leftovers are the paths of the policies and subscriptions that the load has made.
	leftovers []string

	mu      sync.Mutex
	failed  int64
	failure error
	figures []Figure
}

// scaled is a count at the trial's scale.
func (t *trial) scaled(full int) int { return max(int(float64(full)*t.Scale), 1) }

// lasting is a duration at the trial's scale.
func (t *trial) lasting(full time.Duration) time.Duration {
	return time.Duration(float64(full) * max(t.Scale, shortestShare))
}

// check records a call that failed. The load goes on, so that the harm can be measured.
func (t *trial) check(err error) {
	if err == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failed++; t.failure == nil {
		t.failure = err
	}
}

func (t *trial) report(figure Figure) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.figures = append(t.figures, figure)
}

// timed makes a call and reports how long it took. A limit of 0 is none.
func (t *trial) timed(name string, limit time.Duration, call func() error) {
	took, err := timeOf(call)
	t.check(err)
	t.report(Figure{Name: name, Unit: "ms", Value: took, Limit: load.Milliseconds(limit)})
}

// timeOf is in milliseconds.
func timeOf(call func() error) (float64, error) {
	startedAt := time.Now()
	err := call()
	return load.Milliseconds(time.Since(startedAt)), err
}

// atOnce has each of the callers make one call, and records those that fail.
func (t *trial) atOnce(callers int, call func(caller int) error) {
	var group sync.WaitGroup
	for caller := range callers {
		group.Go(func() { t.check(call(caller)) })
	}
	group.Wait()
}

// repeatedly has the callers call again and again, until the time is up and some call has succeeded. Then they hang
// up. A caller stops at its first failure. The result is the latency of the calls that succeeded.
func (t *trial) repeatedly(ctx context.Context, callers int, duration time.Duration, call func(ctx context.Context, caller int) error) load.Latency {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	deadline := time.Now().Add(duration)
	startTimer := sync.OnceFunc(func() { time.AfterFunc(time.Until(deadline), hangUp) })
	var latency load.Histogram
	t.atOnce(callers, func(caller int) error {
		for {
			startedAt := time.Now()
			err := call(ctx, caller)
			if ctx.Err() != nil {
				return nil
			}
			if err != nil {
				return err
			}
			startTimer()
			latency.Add(time.Since(startedAt))
		}
	})
	return latency.Latency()
}

// each makes count calls, a few at a time, and stops at the first error.
func each(ctx context.Context, callers, count int, call func(ctx context.Context, i int) error) error {
	group, calling := errgroup.WithContext(ctx)
	group.SetLimit(callers)
	for i := 0; i < count && calling.Err() == nil; i++ {
		group.Go(func() error { return call(calling, i) })
	}
	return cmp.Or(group.Wait(), ctx.Err())
}
