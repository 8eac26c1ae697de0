package heavy

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/rest"
)

// readInterval is the pause between two counts, or two peeks, of a queue that is being worked.
const readInterval = 500 * time.Millisecond

// scatteredDelays pushes messages with random delays, and works them as they fall due. Meanwhile one caller counts the
// queue and another peeks at it.
func scatteredDelays(ctx context.Context, s *session) (step, error) {
	count := s.scaled(1_000_000)
	longestDelay := s.lasting(30 * time.Second).Milliseconds()
	err := s.fill(ctx, count, func(dst []byte, i int) []byte {
		return fmt.Appendf(small(deepQueue)(dst, i), `,"delay":"%dms"`, 1+rand.N(longestDelay))
	})
	return func(ctx context.Context) error {
		working, done := context.WithCancel(ctx)
		var readers sync.WaitGroup
		readers.Go(func() { s.timeReads(ctx, working, "the longest count", "/v1/queues/"+deepQueue) })
		readers.Go(func() { s.timeReads(ctx, working, "the longest peek", "/v1/queues/"+deepQueue+"/messages") })
		s.timed("all worked", func() error {
			return each(ctx, fillers, fillers, func(ctx context.Context, _ int) error { return s.workUntil(ctx, count) })
		})
		done()
		readers.Wait()
		return ctx.Err()
	}, err
}

// workUntil locks and deletes messages of the deep queue until the load has removed that many in all.
func (s *session) workUntil(ctx context.Context, count int) error {
	for s.removed.Load() < int64(count) {
		held, err := s.lockReceipts(ctx, deepQueue, "max=1000&wait=200ms")
		if err != nil {
			return err
		}
		if len(held.Receipts) == 0 {
			continue
		}
		if err := s.call(ctx, rest.Post("/v1/locks/delete", held), nil); err != nil {
			return err
		}
		s.removed.Add(int64(len(held.Receipts)))
	}
	return nil
}

// timeReads repeats a GET until the context working ends, and reports the longest. The last read is not cut short.
func (s *session) timeReads(ctx, working context.Context, figure, path string) {
	longest := 0.0
	for {
		took, err := timeOf(func() error { return s.call(ctx, rest.Get(path), nil) })
		s.noteFailure(err)
		longest = max(longest, took)
		if harness.Sleep(working, readInterval) != nil {
			break
		}
	}
	s.report(Figure{Name: figure, Unit: "ms", Value: longest})
}
