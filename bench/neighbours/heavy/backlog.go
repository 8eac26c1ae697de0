package heavy

// The loads on one queue with very many messages.

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/rest"
	"github.com/busq/busq/bench/load"
)

const (
	deepQueue = "heavy.deep"
	deepCount = 200_000
	// firstLead is how far ahead a wave of deadlines is first aimed, at full scale.
	firstLead = 8 * time.Second
)

// busyPurge purges a deep queue while many producers go on pushing to it.
func busyPurge(ctx context.Context, s *session) (step, error) {
	return func(ctx context.Context) error {
		duration := s.lasting(3 * time.Second)
		var producing sync.WaitGroup
		defer producing.Wait()
		producing.Go(func() {
			// No producer hangs up, since a push of unknown outcome could hide a lost one.
			end := time.Now().Add(duration)
			s.atOnce(s.scaled(400), func(int) (err error) {
				for err == nil && time.Now().Before(end) {
					err = s.pushOne(ctx, deepQueue, "")
				}
				return err
			})
		})
		if err := harness.Sleep(ctx, duration/4); err != nil {
			return err
		}
		s.timed("the purge", func() error { return s.purge(ctx, deepQueue) })
		// A read of the queue waits until the purged messages are gone. The totals that the audit reads do not.
		return s.call(ctx, rest.Get("/v1/queues/"+deepQueue), nil)
	}, s.fill(ctx, s.scaled(deepCount), apart(deepQueue))
}

// delays lets the delays of a whole backlog end together.
func delays(ctx context.Context, s *session) (step, error) {
	due, err := s.fillDue(ctx, "delay")
	return s.wave(due, s.scaled(deepCount)), err
}

// expiries lets a whole backlog expire together.
func expiries(ctx context.Context, s *session) (step, error) {
	due, err := s.fillDue(ctx, "expiry")
	s.removed.Store(s.acknowledged.Load())
	return s.wave(due, 0), err
}

// lapses locks a whole backlog, and lets all the leases lapse together.
func lapses(ctx context.Context, s *session) (step, error) {
	count := s.scaled(deepCount)
	if err := s.fill(ctx, count, apart(deepQueue)); err != nil {
		return nil, err
	}
	due, err := s.aim(ctx, func(due time.Time) error {
		return inBatches(ctx, count, func(ctx context.Context, first, end int) error {
			for left := end - first; left > 0; { // An answer is smaller when the node is short of memory.
				lease := max(time.Until(due), wire.MinLease)
				count, err := s.lock(ctx, deepQueue, fmt.Sprintf("max=%d&lease=%dms&wait=25s", left, lease.Milliseconds()))
				if err != nil || count == 0 {
					return cmp.Or(err, fmt.Errorf("%d messages of %s could not be locked", left, deepQueue))
				}
				left -= count
			}
			return nil
		})
	})
	return s.wave(due, count), err
}

// fillDue pushes messages whose delay or expiry ends at one time. Neighbours differ by a millisecond, so that a node
// stores them one by one.
func (s *session) fillDue(ctx context.Context, option string) (time.Time, error) {
	return s.aim(ctx, func(due time.Time) error {
		if err := s.purge(ctx, deepQueue); err != nil {
			return err
		}
		return s.fill(ctx, s.scaled(deepCount), func(dst []byte, i int) []byte {
			return fmt.Appendf(small(deepQueue)(dst, i), `,%q:"%dms"`, option, max(time.Until(due).Milliseconds(), 1)+int64(i%2))
		})
	})
}

// aim calls set, which gives many messages one deadline, and returns shortly before that deadline. If set took so long
// that the deadline is near or past, aim calls it again with a later one.
func (s *session) aim(ctx context.Context, set func(due time.Time) error) (time.Time, error) {
	lead := s.lasting(firstLead) + wire.MinLease
	for {
		startedAt := time.Now()
		due := startedAt.Add(lead)
		if err := set(due); err != nil {
			return due, err
		}
		if spare := time.Until(due) - wire.MinLease; spare > 0 {
			return due, harness.Sleep(ctx, spare+wire.MinLease/2)
		}
		lead = time.Since(startedAt)*3/2 + wire.MinLease
	}
}

// wave waits for the deadline. It then calls the deep queue and two unrelated ones, and goes on until the deep queue
// has that many messages ready or locked again, and no others.
func (s *session) wave(due time.Time, remaining int) step {
	const alarm = "heavy.alarm"
	return func(ctx context.Context) error {
		// A deadline counts from when the node had the call, so the last deadlines are a little later than due.
		if err := harness.Sleep(ctx, time.Until(due)+300*time.Millisecond); err != nil {
			return err
		}
		var calls sync.WaitGroup
		calls.Go(func() {
			s.timed("an unrelated delay of 200 ms", func() error {
				if err := s.pushOne(ctx, alarm, "delay=200ms"); err != nil {
					return err
				}
				return s.lockExactly(ctx, 1, alarm, "wait=50s")
			})
		})
		calls.Go(func() {
			s.timed("an unrelated lock", func() error { return s.lockExactly(ctx, 0, "heavy.idle.*", "") })
		})
		locked := min(remaining, 1)
		if locked > 0 {
			s.timed("the first lock", func() error { return s.lockExactly(ctx, locked, deepQueue, "wait=50s") })
		}
		s.timed("all in effect", func() error {
			return s.awaitCounts(ctx, wire.Counts{Ready: int64(remaining - locked), Locked: int64(locked)})
		})
		calls.Wait()
		return ctx.Err()
	}
}

func (s *session) awaitCounts(ctx context.Context, want wire.Counts) error {
	const (
		interval = 100 * time.Millisecond
		patience = time.Minute
	)
	for end := time.Now().Add(patience); ; {
		var queue wire.Queue
		if err := s.call(ctx, rest.Get("/v1/queues/"+deepQueue), &queue); err != nil {
			return err
		}
		queue.Bytes = 0
		if queue.Counts == want {
			return nil
		}
		if time.Now().After(end) {
			return fmt.Errorf("%s after the deadline, the queue has %+v and not %+v", patience, queue.Counts, want)
		}
		if err := harness.Sleep(ctx, interval); err != nil {
			return err
		}
	}
}

// singles locks two backlogs in turn, one pushed singly and one in batches, and compares the median calls.
func singles(ctx context.Context, s *session) (step, error) {
	const (
		singly  = "heavy.singly"
		batched = "heavy.batched"
	)
	count := s.scaled(20_000)
	if err := s.fill(ctx, count, small(batched)); err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		times := map[string][]float64{}
		for left := count; left > 0; left -= wire.MaxBatch {
			for _, subject := range []string{singly, batched} {
				took, err := timeOf(func() error { return s.lockExactly(ctx, min(left, wire.MaxBatch), subject, "max=1000") })
				s.noteFailure(err)
				times[subject] = append(times[subject], took)
			}
		}
		s.report(Figure{Name: "against batches", Unit: "x", Value: load.Median(times[singly]) / load.Median(times[batched])})
		return ctx.Err()
	}, each(ctx, smallCallers, count, func(ctx context.Context, _ int) error { return s.pushOne(ctx, singly, "") })
}

// largeRedrive imports dead messages that each have an entity of their own, and redrives them all with one call.
func largeRedrive(ctx context.Context, s *session) (step, error) {
	count := s.scaled(600_000)
	dead := func(dst []byte, i int) []byte {
		return fmt.Appendf(small(deepQueue)(dst, i), `,"dead":true,"entity":%q`, rand.Text())
	}
	err := inBatches(ctx, count, func(ctx context.Context, first, end int) error {
		return s.push(ctx, "/v1/queues?import=true", rand.Text(), batchBody(first, end, dead), end-first)
	})
	return func(ctx context.Context) error {
		s.timed("the redrive", func() error {
			var answer wire.Redriven
			err := s.call(ctx, rest.Post("/v1/queues/"+deepQueue+"/redrive", nil), &answer)
			return expectCount(err, "messages were redriven", int(answer.Redriven), count)
		})
		return ctx.Err()
	}, err
}

// longHistories locks and releases a full batch many times, and then reads the histories of its messages all at once.
func longHistories(ctx context.Context, s *session) (step, error) {
	var pushed wire.PushedBatch
	if err := s.call(ctx, rest.Post("/v1/queues", batchBody(0, wire.MaxBatch, small(deepQueue))), &pushed); err != nil {
		return nil, err
	}
	s.acknowledged.Add(wire.MaxBatch)
	for range s.scaled(500) {
		held, err := s.lockReceipts(ctx, deepQueue, "max=1000&wait=25s")
		if err != nil {
			return nil, err
		}
		if err := s.call(ctx, rest.Post("/v1/locks/release", held), nil); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context) error {
		s.timed("all read", func() error {
			s.atOnce(s.scaled(len(pushed.IDs)), func(i int) error {
				return s.call(ctx, rest.Get("/v1/messages/"+pushed.IDs[i]+"/history"), nil)
			})
			return nil
		})
		return ctx.Err()
	}, nil
}
