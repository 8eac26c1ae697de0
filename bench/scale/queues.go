package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/load"
)

const (
	// maxRatio is "the same", within what two medians differ by on a noisy machine.
	maxRatio    = 1.25
	lockSamples = 500
)

// across spreads messages over that many queues, in turn.
func across(prefix string, queues int64) func(int64) string {
	return func(number int64) string { return prefix + "." + strconv.FormatInt(number%queues, 10) }
}

// manyQueues measures beside a second cluster that has ten. What a heartbeat or a call costs is up to the machine, and
// changes from minute to minute.
func manyQueues(ctx context.Context, t *trial) error {
	count := t.scaled(1_000_000)
	t.title = commas(count) + " queues"
	if err := t.fill(ctx, bulkClients, lot{end: count, bytes: payloadBytes, subject: across("many", count)}); err != nil {
		return err
	}
	ten := &trial{settings: t.settings}
	err := ten.onFreshCluster(ctx, func() error {
		if err := ten.fill(ctx, 1, lot{end: 10, bytes: payloadBytes, subject: across("many", 10)}); err != nil {
			return err
		}
		if err := t.judgeIdle(ctx, ten, "ten queues"); err != nil {
			return err
		}
		return t.judgeLock(ctx, ten)
	})
	if err != nil {
		return err
	}
	// The nodes are killed in the midst of their heaviest work, making queues, which leaves the most to replay.
	if err := t.fill(ctx, bulkClients, lot{end: count / 10, bytes: payloadBytes, subject: across("more", count)}); err != nil {
		return err
	}
	if err := t.judgeRestart(ctx, time.Now()); err != nil {
		return err
	}
	listed, err := t.client.Queues(ctx, "many.*", client.Page{Max: 1})
	if held := listed.Totals.Ready + listed.Totals.Locked; err == nil && held != count {
		err = fmt.Errorf("the queues hold %d messages, and should hold %d", held, count)
	}
	return errors.Join(err, t.judgeMemory(maxResident))
}

// lockTime is the median time, in milliseconds, to lock one message. Each is settled off the clock.
func (t *trial) lockTime(ctx context.Context, pattern string, settle func(context.Context, ...string) error) (float64, error) {
	var times load.Histogram
	for i, until := 0, time.Now().Add(t.window); i == 0 || i < lockSamples && time.Now().Before(until); i++ {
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

func (t *trial) judgeLock(ctx context.Context, ten *trial) error {
	times, err := t.medians(
		func() (float64, error) { return t.lockTime(ctx, "many.*", t.release) },
		func() (float64, error) { return ten.lockTime(ctx, "many.*", ten.release) },
	)
	if err == nil {
		t.judgeRatio("median lock under a pattern, against ten queues", times[0], times[1], maxRatio)
	}
	return err
}

// judgeIdle gives the nodes settleTime to finish compacting and come to rest.
func (t *trial) judgeIdle(ctx context.Context, other *trial, otherHas string) error {
	for startedAt := time.Now(); ; {
		waited := time.Since(startedAt)
		var many, few float64
		var both errgroup.Group
		both.Go(func() (err error) { many, err = t.processorShare(ctx); return err })
		both.Go(func() (err error) { few, err = other.processorShare(ctx); return err })
		if err := both.Wait(); err != nil {
			return err
		}
		if met := many <= maxRatio*few; met || waited > settleTime {
			t.judge("processor when idle, against "+otherHas, fmt.Sprintf("%.1f%% of a core against %.1f%%, after %.0f s", 100*many, 100*few, waited.Seconds()),
				fmt.Sprintf("at most %g x", maxRatio), met)
			return nil
		}
	}
}

// processorShare is how much of a core the busiest node uses.
func (t *trial) processorShare(ctx context.Context) (busiest float64, _ error) {
	window := 5 * t.window // processor time is counted in steps of 10 ms
	before, beforeErr := t.processorTimes()
	sleepErr := sleep(ctx, window)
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

func ordered(ctx context.Context, t *trial) error {
	const workers, depth = 64, 2
	queues := t.scaled(10_000)
	t.title = fmt.Sprintf("%s ordered queues, %d workers", commas(queues), workers)
	if _, err := t.client.SetPolicy(ctx, wire.Policy{Pattern: "orders.*", Ordered: new(true)}); err != nil {
		return err
	}
	work := func(pattern string, subject func(int64) string, check func(number int64) error) (float64, error) {
		if err := t.fill(ctx, 1, lot{end: queues * depth, bytes: payloadBytes, subject: subject}); err != nil {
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
		t.judgeShare("lock and delete, one a call and in order, against one unordered queue", rates[0], rates[1], 0.5)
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
