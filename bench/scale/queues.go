package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/runner"
	"github.com/busq/busq/bench/load"
)

const lockSamples = 500

// across spreads messages over that many queues, in turn.
func across(prefix string, queues int64) func(int64) string {
	return func(number int64) string { return prefix + "." + strconv.FormatInt(number%queues, 10) }
}

// manyQueues measures beside a second cluster that has ten queues. What a heartbeat or a call costs is up to the machine, and
// changes from minute to minute.
func manyQueues(ctx context.Context, t *trial) error {
	count := t.scaled(1_000_000)
	t.title = runner.Commas(count) + " queues"
	if err := t.fill(ctx, bulkClients, messageRange{
		end: count, bytes: payloadBytes, subject: across("many", count),
	}); err != nil {
		return err
	}
	ten := &trial{settings: t.settings}
	err := ten.onFreshCluster(ctx, func() error {
		if err := ten.fill(ctx, 1, messageRange{end: 10, bytes: payloadBytes, subject: across("many", 10)}); err != nil {
			return err
		}
		if err := t.reportIdle(ctx, ten, "ten queues"); err != nil {
			return err
		}
		return t.reportLock(ctx, ten)
	})
	if err != nil {
		return err
	}
	// The nodes are killed in the midst of their heaviest work, making queues, which leaves the most to replay.
	if err := t.fill(ctx, bulkClients, messageRange{
		end: count / 10, bytes: payloadBytes, subject: across("more", count),
	}); err != nil {
		return err
	}
	if err := t.reportRestart(ctx, time.Now()); err != nil {
		return err
	}
	listed, err := t.client.Queues(ctx, "many.*", client.Page{Max: 1})
	if held := listed.Totals.Ready + listed.Totals.Locked; err == nil && held != count {
		err = fmt.Errorf("the queues hold %d messages, and should hold %d", held, count)
	}
	return errors.Join(err, t.reportMemory())
}

// lockTime is the median time, in milliseconds, to lock one message. Each message is then settled, which is not timed.
func (t *trial) lockTime(ctx context.Context, pattern string, settle func(context.Context, ...string) error) (float64, error) {
	var times load.Histogram
	until := time.Now().Add(t.window)
	for i := 0; i == 0 || i < lockSamples && time.Now().Before(until); i++ {
		startedAt := time.Now()
		messages, err := t.lockExactly(ctx, pattern, 1)
		if err != nil {
			return 0, err
		}
		times.Add(time.Since(startedAt))
		if err := settle(ctx, messages[0].Receipt); err != nil {
			return 0, err
		}
	}
	return times.Latency().P50, nil
}

func (t *trial) release(ctx context.Context, receipts ...string) error {
	return t.client.Release(ctx, client.ReleaseOptions{}, receipts...)
}

func (t *trial) reportLock(ctx context.Context, ten *trial) error {
	times, err := t.medians(
		func() (float64, error) { return t.lockTime(ctx, "many.*", t.release) },
		func() (float64, error) { return ten.lockTime(ctx, "many.*", ten.release) },
	)
	if err == nil {
		t.reportRatio("median lock under a pattern, against ten queues", times[0], times[1])
	}
	return err
}

// reportIdle compares the processor use of two idle clusters. It measures again for as long as the use keeps falling,
// since the nodes may still be compacting.
func (t *trial) reportIdle(ctx context.Context, other *trial, otherHas string) error {
	startedAt := time.Now()
	previous := math.Inf(1)
	for {
		waited := time.Since(startedAt)
		var own, others float64
		var both errgroup.Group
		both.Go(func() (err error) {
			own, err = t.processorShare(ctx)
			return err
		})
		both.Go(func() (err error) {
			others, err = other.processorShare(ctx)
			return err
		})
		if err := both.Wait(); err != nil {
			return err
		}
		if stillFalling := own < 0.8*previous; !stillFalling || waited > settleTime {
			t.report("processor when idle, against "+otherHas,
				fmt.Sprintf("%.1f%% of a core against %.1f%%, after %.0f s", 100*own, 100*others, waited.Seconds()))
			return nil
		}
		previous = own
	}
}

// processorShare is how much of a core the busiest node uses.
func (t *trial) processorShare(ctx context.Context) (busiest float64, _ error) {
	window := 5 * t.window // The window is long because Linux counts processor time in steps of 10 ms.
	before, beforeErr := t.processorTimes()
	sleepErr := harness.Sleep(ctx, window)
	after, afterErr := t.processorTimes()
	if err := errors.Join(beforeErr, sleepErr, afterErr); err != nil {
		return 0, err
	}
	for i := range after {
		busiest = max(busiest, float64(after[i]-before[i])/float64(window))
	}
	return busiest, nil
}

func (t *trial) processorTimes() (times []time.Duration, _ error) {
	for _, node := range t.cluster.Nodes {
		usage, err := node.Usage()
		if err != nil {
			return nil, err
		}
		times = append(times, usage.CPU)
	}
	return times, nil
}

// ordered compares the rate of workers on many ordered queues with their rate on one unordered queue, and checks the order.
func ordered(ctx context.Context, t *trial) error {
	const (
		workers = 64
		depth   = 2
	)
	queues := t.scaled(10_000)
	t.title = fmt.Sprintf("%s ordered queues, %d workers", runner.Commas(queues), workers)
	if _, err := t.client.SetPolicy(ctx, wire.Policy{Pattern: "orders.*", Ordered: new(true)}); err != nil {
		return err
	}
	work := func(pattern string, subject func(int64) string, check func(number int64) error) (float64, error) {
		if err := t.fill(ctx, 1, messageRange{end: queues * depth, bytes: payloadBytes, subject: subject}); err != nil {
			return 0, err
		}
		var claimed atomic.Int64
		startedAt := time.Now()
		err := repeat(ctx, workers, func(ctx context.Context) (bool, error) {
			if claimed.Add(1) > queues*depth {
				return false, nil
			}
			return true, t.workOne(ctx, pattern, check)
		})
		return float64(queues*depth) / time.Since(startedAt).Seconds(), err
	}
	rates, err := t.medians(
		func() (float64, error) {
			done := make([]atomic.Int64, queues)
			return work("orders.*", across("orders", queues), func(number int64) error {
				if done[number%queues].Add(1)-1 != number/queues {
					return fmt.Errorf("queue %d gave its message %d out of turn", number%queues, number/queues+1)
				}
				return nil
			})
		},
		func() (float64, error) { return work("plain", into("plain"), func(int64) error { return nil }) },
	)
	if err == nil {
		t.reportShare("lock and delete, one a call and in order, against one unordered queue", rates[0], rates[1])
	}
	return err
}

func (t *trial) workOne(ctx context.Context, pattern string, check func(number int64) error) error {
	messages, err := t.client.Lock(ctx, pattern, client.LockOptions{Wait: client.LongPoll})
	if len(messages) == 0 {
		return errors.Join(fmt.Errorf("a message under %s never came out", pattern), err)
	}
	number, err := numberOf(messages[0], payloadBytes)
	if err != nil {
		return err
	}
	return errors.Join(check(number), t.client.Delete(ctx, messages[0].Receipt))
}
