package heavy

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/busq/busq/bench/harness/rest"
	"github.com/busq/busq/bench/load"
)

// shortestShare is the least share of its full length that a duration keeps, so that it stays meaningful at a tiny scale.
const shortestShare = 0.1

// A session is one run of a load.
type session struct {
	Config
	ledger
	api     *rest.Client
	refused atomic.Int64
	// background holds calls that last until the session ends.
	background sync.WaitGroup
	// leftovers are the paths of the policies and subscriptions that the load has made.
	leftovers []string

	mu      sync.Mutex
	failed  int64
	failure error
	figures []Figure
}

// scaled returns a count at the session's scale.
func (s *session) scaled(full int) int { return max(int(float64(full)*s.Scale), 1) }

// lasting returns a duration at the session's scale.
func (s *session) lasting(full time.Duration) time.Duration {
	return time.Duration(float64(full) * max(s.Scale, shortestShare))
}

// noteFailure records the error of a call, if it has one. The load goes on, so that the harm can be measured.
func (s *session) noteFailure(err error) {
	if err == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failed++
	if s.failure == nil {
		s.failure = err
	}
}

func (s *session) report(figure Figure) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.figures = append(s.figures, figure)
}

// timed makes a call and reports how long it took.
func (s *session) timed(name string, call func() error) {
	took, err := timeOf(call)
	s.noteFailure(err)
	s.report(Figure{Name: name, Unit: "ms", Value: took})
}

// timeOf makes a call, and returns how many milliseconds it took.
func timeOf(call func() error) (float64, error) {
	startedAt := time.Now()
	err := call()
	return load.Milliseconds(time.Since(startedAt)), err
}

// atOnce has each of the callers make one call, and records those that fail.
func (s *session) atOnce(callers int, call func(caller int) error) {
	var group sync.WaitGroup
	for caller := range callers {
		group.Go(func() { s.noteFailure(call(caller)) })
	}
	group.Wait()
}

// A numberedCall is one of many like calls, or a call by one of many callers. The numbers start at 0.
type numberedCall func(ctx context.Context, number int) error

// repeatedly has the callers call again and again, until the time is up and some call has succeeded. Then they hang
// up. A caller stops at its first failure. The result is the latency of the calls that succeeded.
func (s *session) repeatedly(ctx context.Context, callers int, duration time.Duration, call numberedCall) load.Latency {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	deadline := time.Now().Add(duration)
	startTimer := sync.OnceFunc(func() { time.AfterFunc(time.Until(deadline), hangUp) })
	var latency load.Histogram
	s.atOnce(callers, func(caller int) error {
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

// each makes count calls, from that many callers at once, and stops at the first error.
func each(ctx context.Context, callers, count int, call numberedCall) error {
	group, calling := errgroup.WithContext(ctx)
	group.SetLimit(callers)
	for i := 0; i < count && calling.Err() == nil; i++ {
		group.Go(func() error { return call(calling, i) })
	}
	return cmp.Or(group.Wait(), ctx.Err())
}
