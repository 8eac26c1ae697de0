package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/bench/harness/runner"
)

const backlogMessages = 10_000_000

// backlog measures the disk, speed, restart and memory of a cluster with one very deep queue.
func backlog(ctx context.Context, t *trial) error {
	const subject = "backlog"
	count := t.scaled(backlogMessages)
	t.title = runner.Commas(count) + " messages"
	cycle := func() (float64, error) { return t.cycleRate(ctx, subject) }
	empty, err := t.medians(cycle)
	if err != nil {
		return err
	}
	if err := t.fill(ctx, bulkClients, messageRange{end: count, bytes: payloadBytes, subject: into(subject)}); err != nil {
		return err
	}
	if err := t.reportDisk(ctx, "disk", count*payloadBytes); err != nil {
		return err
	}
	deep, err := t.medians(cycle)
	if err != nil {
		return err
	}
	t.reportShare("push, lock and delete, against the empty queue", deep[0], empty[0])
	if err := t.reportRestart(ctx, time.Now()); err != nil {
		return err
	}
	return errors.Join(t.expectHeld(ctx, subject, count), t.reportMemory())
}

// A full load is cycleClients clients that each work in batches of cycleBatch.
const (
	cycleClients = 8
	cycleBatch   = 100
)

// cycle pushes a batch, then locks and deletes the oldest, so that the queue keeps its depth.
func (t *trial) cycle(ctx context.Context, subject string, pushed *atomic.Int64) error {
	end := pushed.Add(cycleBatch)
	batch := messageRange{first: end - cycleBatch, end: end, bytes: payloadBytes, subject: into(subject)}
	if _, err := batch.push(ctx, t.client); err != nil {
		return err
	}
	messages, err := t.lockExactly(ctx, subject, cycleBatch)
	if err != nil {
		return err
	}
	return t.client.Delete(ctx, receipts(messages)...)
}

// cycleRate returns the messages a second of a full load, over one window.
func (t *trial) cycleRate(ctx context.Context, subject string) (float64, error) {
	var pushed atomic.Int64
	startedAt := time.Now()
	err := repeat(ctx, cycleClients, func(ctx context.Context) (bool, error) {
		err := t.cycle(ctx, subject, &pushed)
		return time.Since(startedAt) < t.window, err
	})
	return float64(pushed.Load()) / time.Since(startedAt).Seconds(), err
}

// lockExactly locks count messages that are known to be ready, and fails if it gets fewer.
func (t *trial) lockExactly(ctx context.Context, pattern string, count int) ([]client.Message, error) {
	messages, err := t.client.Lock(ctx, pattern, client.LockOptions{Max: count})
	if err == nil && len(messages) != count {
		err = fmt.Errorf("a lock under %s got %d messages when %d were ready", pattern, len(messages), count)
	}
	return messages, err
}
