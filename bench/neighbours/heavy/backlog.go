package heavy

// The loads on one queue with very many messages.

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/load"
)

const (
	deepQueue = "heavy.deep"
	deepCount = 200_000
	// firstLead is how far ahead a wave of deadlines is first aimed, at full scale.
	firstLead = 8 * time.Second
	// maxSinglesCost is how many times as long a lock may take if its messages were pushed singly.
	maxSinglesCost = 5
)

func busyPurge(ctx context.Context, t *trial) (step, error) {
	return func(ctx context.Context) error {
		duration := t.lasting(3 * time.Second)
		var producing sync.WaitGroup
		defer producing.Wait()
		producing.Go(func() {
			// No producer hangs up, since a push of unknown outcome could hide a lost one.
			end := time.Now().Add(duration)
			t.atOnce(t.scaled(400), func(int) (err error) {
				for err == nil && time.Now().Before(end) {
					err = t.pushOne(ctx, deepQueue, "")
				}
				return err
			})
		})
		if err := sleep(ctx, duration/4); err != nil {
			return err
		}
		t.timed("the purge", 0, func() error { return t.purge(ctx, deepQueue) })
		// A read of the queue waits until the purged messages are gone. The totals that the audit reads do not.
		return t.call(ctx, http.MethodGet, "/v1/queues/"+deepQueue, nil, discard)
	}, t.fill(ctx, t.scaled(deepCount), apart(deepQueue))
}

func delays(ctx context.Context, t *trial) (step, error) {
	due, err := t.fillDue(ctx, "delay")
	return t.wave(due, t.scaled(deepCount)), err
}

func expiries(ctx context.Context, t *trial) (step, error) {
	due, err := t.fillDue(ctx, "expiry")
	t.removed.Store(t.acknowledged.Load())
	return t.wave(due, 0), err
}

func lapses(ctx context.Context, t *trial) (step, error) {
	count := t.scaled(deepCount)
	if err := t.fill(ctx, count, apart(deepQueue)); err != nil {
		return nil, err
	}
	due, err := t.aim(ctx, func(due time.Time) error {
		return inBatches(ctx, count, func(ctx context.Context, first, end int) error {
			for left := end - first; left > 0; { // an answer is smaller when room is short
				lease := max(time.Until(due), wire.MinLease)
				count, err := t.lock(ctx, deepQueue, fmt.Sprintf("max=%d&lease=%dms&wait=25s", left, lease.Milliseconds()))
				if err != nil || count == 0 {
					return cmp.Or(err, fmt.Errorf("%d messages of %s could not be locked", left, deepQueue))
				}
				left -= count
			}
			return nil
		})
	})
	return t.wave(due, count), err
}

// fillDue pushes messages whose delay or expiry ends at one time. Neighbours differ by a millisecond, so that a node
// stores them one by one.
func (t *trial) fillDue(ctx context.Context, option string) (time.Time, error) {
	return t.aim(ctx, func(due time.Time) error {
		if err := t.purge(ctx, deepQueue); err != nil {
			return err
		}
		return t.fill(ctx, t.scaled(deepCount), func(dst []byte, i int) []byte {
			return fmt.Appendf(small(deepQueue)(dst, i), `,%q:"%dms"`, option, max(time.Until(due).Milliseconds(), 1)+int64(i%2))
		})
	})
}

// aim has set give many messages one deadline, and returns shortly before it. If set was too slow for the deadline,
// it must do its work again, for a later one.
func (t *trial) aim(ctx context.Context, set func(due time.Time) error) (time.Time, error) {
	for lead := t.lasting(firstLead) + wire.MinLease; ; {
		startedAt := time.Now()
		due := startedAt.Add(lead)
		if err := set(due); err != nil {
			return due, err
		}
		if spare := time.Until(due) - wire.MinLease; spare > 0 {
			return due, sleep(ctx, spare+wire.MinLease/2)
		}
		lead = time.Since(startedAt)*3/2 + wire.MinLease
	}
}

// wave waits for the deadline. It then calls the deep queue and two unrelated ones, and goes on until the deep queue
// has that many messages ready or locked again, and no others.
func (t *trial) wave(due time.Time, remaining int) step {
	const alarm = "heavy.alarm"
	return func(ctx context.Context) error {
		// A deadline counts from when the node had the call, so the last are a little later than was asked.
		if err := sleep(ctx, time.Until(due)+300*time.Millisecond); err != nil {
			return err
		}
		var calls sync.WaitGroup
		calls.Go(func() {
			t.timed("an unrelated delay of 200 ms", longestWait, func() error {
				if err := t.pushOne(ctx, alarm, "delay=200ms"); err != nil {
					return err
				}
				return t.lockExactly(ctx, 1, alarm, "wait=50s")
			})
		})
		calls.Go(func() {
			t.timed("an unrelated lock", longestWait, func() error { return t.lockExactly(ctx, 0, "heavy.idle.*", "") })
		})
		locked := min(remaining, 1)
		if locked > 0 {
			t.timed("the first lock", longestWait, func() error { return t.lockExactly(ctx, locked, deepQueue, "wait=50s") })
		}
		t.timed("all in effect", 0, func() error {
			return t.awaitCounts(ctx, wire.Counts{Ready: int64(remaining - locked), Locked: int64(locked)})
		})
		calls.Wait()
		return ctx.Err()
	}
}

func (t *trial) awaitCounts(ctx context.Context, want wire.Counts) error {
	const interval, patience = 100 * time.Millisecond, time.Minute
	for end := time.Now().Add(patience); ; {
		var queue wire.Queue
		if err := t.call(ctx, http.MethodGet, "/v1/queues/"+deepQueue, nil, decode(&queue)); err != nil {
			return err
		}
		if queue.Bytes = 0; queue.Counts == want {
			return nil
		}
		if time.Now().After(end) {
			return fmt.Errorf("%s after the deadline, the queue has %+v and not %+v", patience, queue.Counts, want)
		}
		if err := sleep(ctx, interval); err != nil {
			return err
		}
	}
}

// singles locks two backlogs in turn, one pushed singly and one in batches, and compares the median calls.
func singles(ctx context.Context, t *trial) (step, error) {
	const singly, batched = "heavy.singly", "heavy.batched"
	count := t.scaled(20_000)
	if err := t.fill(ctx, count, small(batched)); err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		times := map[string][]float64{}
		for left := count; left > 0; left -= wire.MaxBatch {
			for _, subject := range []string{singly, batched} {
				took, err := timeOf(func() error { return t.lockExactly(ctx, min(left, wire.MaxBatch), subject, "max=1000") })
				t.check(err)
				times[subject] = append(times[subject], took)
			}
		}
		t.report(Figure{Name: "against batches", Unit: "x", Value: load.Median(times[singly]) / load.Median(times[batched]), Limit: maxSinglesCost})
		return ctx.Err()
	}, each(ctx, smallCallers, count, func(ctx context.Context, _ int) error { return t.pushOne(ctx, singly, "") })
}
