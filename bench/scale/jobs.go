package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness/rest"
	"github.com/busq/busq/bench/harness/runner"
	"github.com/busq/busq/bench/load"
)

// overEntities gives messages that many entities, in turn.
func overEntities(entities int64) func(int64, *client.Draft) {
	return func(number int64, draft *client.Draft) {
		draft.Entity = "customer-" + strconv.FormatInt(number%entities, 10)
	}
}

// entityBacklog times locks on a backlog in which each message has its own entity, or all have the same.
func entityBacklog(ctx context.Context, t *trial, oneEntity bool) error {
	const (
		subject = "entities"
		plain   = "plain"
	)
	samples := int64(t.rounds * lockSamples)
	count := max(t.scaled(1_000_000), samples+1)
	backlog := messageRange{end: count, bytes: payloadBytes, subject: into(subject), options: overEntities(count)}
	t.title = runner.Commas(count) + " entities in one queue"
	if oneEntity {
		t.title = runner.Commas(count) + " messages of one entity"
		backlog.options = overEntities(1)
	}
	plainBacklog := messageRange{end: 2 * samples, bytes: payloadBytes, subject: into(plain)}
	if err := errors.Join(t.fill(ctx, bulkClients, backlog), t.fill(ctx, 1, plainBacklog)); err != nil {
		return err
	}
	reportLock := func(figure string) error {
		times, err := t.medians(
			func() (float64, error) { return t.lockTime(ctx, subject, t.client.Delete) },
			func() (float64, error) { return t.lockTime(ctx, plain, t.client.Delete) },
		)
		if err == nil {
			t.reportRatio(figure, times[0], times[1])
		}
		return err
	}
	if err := reportLock("median lock, against a plain queue"); err != nil {
		return err
	}
	if oneEntity {
		others := messageRange{end: samples, bytes: payloadBytes, subject: into(subject)}
		others.options = func(_ int64, draft *client.Draft) { draft.Entity = "other" }
		if _, err := t.lockExactly(ctx, subject, 1); err != nil {
			return err
		}
		if err := errors.Join(t.fill(ctx, 1, others),
			reportLock("the same for another entity, while that one is locked")); err != nil {
			return err
		}
	}
	return t.reportMemory()
}

// jobRates compares three queues that each keep a backlog. Neighbours in a batch differ in entity, or in priority.
func jobRates(ctx context.Context, t *trial) error {
	const depth = 2
	entities := max(t.scaled(10_000), cycleClients*cycleBatch)
	t.title = fmt.Sprintf("push, lock and delete in batches of %d, with %s waiting", cycleBatch, runner.Commas(depth*entities))
	var measures []func() (float64, error)
	for i, options := range []func(int64, *client.Draft){
		nil,
		overEntities(entities),
		func(number int64, draft *client.Draft) { draft.Priority = int(number % (wire.MaxPriority + 1)) },
	} {
		subject := fmt.Sprint("jobs", i)
		backlog := messageRange{end: depth * entities, bytes: payloadBytes, subject: into(subject), options: options}
		if err := t.fill(ctx, 1, backlog); err != nil {
			return err
		}
		var pushed atomic.Int64
		pushed.Store(backlog.end)
		measures = append(measures, func() (float64, error) { return t.finishRate(ctx, subject, backlog, &pushed) })
	}
	rates, err := t.medians(measures...)
	if err == nil {
		t.reportShare("over "+runner.Commas(entities)+" entities, against a plain queue", rates[1], rates[0])
		t.reportShare("with ten priorities, against a plain queue", rates[2], rates[0])
	}
	return err
}

// finishRate is like cycleRate for a queue whose locks may come short, so it counts the messages that are deleted.
func (t *trial) finishRate(ctx context.Context, subject string, like messageRange, pushed *atomic.Int64) (float64, error) {
	var deleted atomic.Int64
	startedAt := time.Now()
	err := repeat(ctx, cycleClients, func(ctx context.Context) (bool, error) {
		batch := like
		batch.end = pushed.Add(cycleBatch)
		batch.first = batch.end - cycleBatch
		if _, err := batch.push(ctx, t.client); err != nil {
			return false, err
		}
		messages, err := t.client.Lock(ctx, subject, client.LockOptions{Max: cycleBatch})
		if len(messages) > 0 {
			err = t.client.Delete(ctx, receipts(messages)...)
			deleted.Add(int64(len(messages)))
		}
		return time.Since(startedAt) < t.window, err
	})
	return float64(deleted.Load()) / time.Since(startedAt).Seconds(), err
}

// replacements replaces the same entities' messages many times. It measures the state by the size of a backup too, since
// the files that wait for compaction would hide a small leak on the disk. Its pushes
// have no idempotency keys, which the state would keep for ten minutes.
func replacements(ctx context.Context, t *trial) error {
	const entities = wire.MaxBatch
	rounds := t.scaled(1000)
	t.title = fmt.Sprintf("%s replacements of 1 KiB over %s entities", runner.Commas(rounds*entities), runner.Commas(entities))
	replaceAll := func(ctx context.Context, round int64) error {
		batch := wire.Batch{Messages: make([]wire.Draft, entities)}
		for i := range batch.Messages {
			payload := load.AppendPayload(nil, round*entities+int64(i), bulkyBytes)
			batch.Messages[i] = wire.Draft{
				Subject: bulkySubject, Payload: payload, Entity: strconv.Itoa(i), IfWaiting: wire.IfWaitingReplace,
			}
		}
		return t.api.Retry(ctx, t.cluster.URLs(), rest.Post("/v1/queues", batch), nil)
	}
	backupBytes := func() (size int64, err error) {
		err = t.api.Do(ctx, t.cluster.Nodes[0].URL, rest.Get("/v1/backup"), rest.BodyReader(func(body io.Reader) (err error) {
			size, err = io.Copy(io.Discard, body)
			return err
		}))
		return size, err
	}
	if err := errors.Join(t.setHistory(ctx, 0), replaceAll(ctx, rounds)); err != nil {
		return err
	}
	before, err := backupBytes()
	if err != nil {
		return err
	}
	if err := each(ctx, bulkClients, rounds, replaceAll); err != nil {
		return err
	}
	after, err := backupBytes()
	if err != nil {
		return err
	}
	t.report("a backup, against one before the replacements",
		fmt.Sprintf("%.2f x (%s against %s bytes)", float64(after)/float64(before), runner.Commas(after), runner.Commas(before)))
	return errors.Join(t.reportDisk(ctx, "disk", entities*bulkyBytes), t.expectHeld(ctx, bulkySubject, entities))
}

// plainSpeed measures a queue that uses no option beside a second cluster, which runs the last release.
func plainSpeed(ctx context.Context, t *trial) error {
	t.title = "a plain queue, against the last release"
	earlier := &trial{settings: t.settings}
	return earlier.onFreshCluster(ctx, func() error {
		if err := earlier.restartOnRelease(ctx); err != nil {
			return err
		}
		rates, err := t.medians(
			func() (float64, error) { return t.cycleRate(ctx, "plain") },
			func() (float64, error) { return earlier.cycleRate(ctx, "plain") },
		)
		if err == nil {
			t.reportShare("push, lock and delete", rates[0], rates[1])
		}
		return err
	})
}
