package main

// The scenarios that compare the cost of draining a backlog with that of a plain one.

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/runner"
	"github.com/busq/busq/bench/load"
)

// singlyPushedBacklog compares the nodes' processor time for locking two backlogs in full batches. Many clients pushed one
// of them a message at a time, and the other was pushed in full batches.
func singlyPushedBacklog(ctx context.Context, t *trial) error {
	const clients = 256
	count := t.scaled(200_000)
	t.title = fmt.Sprintf("locking %s messages that %d clients pushed singly", runner.Commas(count), clients)
	push := t.singlePushes(clients, "singly", new(atomic.Int64)).step
	if err := each(ctx, clients, count, func(ctx context.Context, _ int64) error { return push(ctx) }); err != nil {
		return err
	}
	if err := t.fill(ctx, bulkClients, messageRange{end: count, bytes: payloadBytes, subject: into("batched")}); err != nil {
		return err
	}
	singly, err := t.processorTimeToLock(ctx, "singly", count)
	if err != nil {
		return err
	}
	batched, err := t.processorTimeToLock(ctx, "batched", count)
	if err != nil {
		return err
	}
	t.reportRatio("the nodes' processor time, against a batched backlog", load.Milliseconds(singly), load.Milliseconds(batched))
	return nil
}

// processorTimeToLock first leaves the nodes a window in which to finish the compactions of earlier work.
func (t *trial) processorTimeToLock(ctx context.Context, subject string, count int64) (time.Duration, error) {
	if err := t.oneWindow(ctx); err != nil {
		return 0, err
	}
	before, beforeErr := harness.CostOf(t.cluster.Processes()...)
	locked, err := t.lockAll(ctx, subject, func(context.Context, []client.Message) error { return nil })
	after, afterErr := harness.CostOf(t.cluster.Processes()...)
	if err == nil && locked != count {
		err = fmt.Errorf("%d of the %d messages of %s came out", locked, count, subject)
	}
	return after.Since(before).CPU, errors.Join(err, beforeErr, afterErr)
}

// scatteredDelays compares the rate of draining messages that had random delays with that of a plain backlog. The drain
// begins once the last delay has ended, so that waiting for a delay is not counted.
func scatteredDelays(ctx context.Context, t *trial) error {
	count := t.scaled(1_000_000)
	longestDelay := time.Duration(t.scaled(int64(30 * time.Second)))
	t.title = fmt.Sprintf("draining %s messages with random delays of up to %v", runner.Commas(count), longestDelay)
	backlog := messageRange{end: count, bytes: payloadBytes, subject: into("plain")}
	if err := t.fill(ctx, bulkClients, backlog); err != nil {
		return err
	}
	plain, err := t.drainRate(ctx, "plain", count)
	if err != nil {
		return err
	}
	backlog.subject = into("scattered")
	backlog.options = func(_ int64, draft *client.Draft) {
		draft.Delay = rand.N(longestDelay).Truncate(time.Millisecond) + time.Millisecond
	}
	if err := errors.Join(t.fill(ctx, bulkClients, backlog), harness.Sleep(ctx, longestDelay)); err != nil {
		return err
	}
	scattered, err := t.drainRate(ctx, "scattered", count)
	if err != nil {
		return err
	}
	t.reportShare("lock and delete, against a plain queue", scattered, plain)
	return errors.Join(t.expectHeld(ctx, "plain", 0), t.expectHeld(ctx, "scattered", 0))
}

// drainRate locks and deletes count messages in full batches, and returns how many it finished in a second.
func (t *trial) drainRate(ctx context.Context, subject string, count int64) (float64, error) {
	var locked atomic.Int64
	startedAt := time.Now()
	err := repeat(ctx, bulkClients, func(ctx context.Context) (bool, error) {
		messages, err := t.client.Lock(ctx, subject, client.LockOptions{Max: client.MaxBatch, Wait: 20 * time.Millisecond})
		more := locked.Add(int64(len(messages))) < count
		if len(messages) > 0 {
			err = t.client.Delete(ctx, receipts(messages)...)
		}
		return more, err
	})
	return float64(count) / time.Since(startedAt).Seconds(), err
}
