package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness/runner"
	"github.com/busq/busq/bench/load"
)

const (
	defaultRetention = 24 * time.Hour
	lookups          = 200
)

// historyCost compares the rate with history on and off. It is the same at every size.
func historyCost(ctx context.Context, t *trial) error {
	t.title = "history"
	cycle := func(retention time.Duration) func() (float64, error) {
		return func() (float64, error) {
			if err := t.setHistory(ctx, retention); err != nil {
				return 0, err
			}
			target, err := load.NewTarget(t.clientConfig())
			if err != nil {
				return 0, err
			}
			result, err := load.Run(ctx, load.Config{
				Load:  load.Load{Workload: load.PushLockDelete, Clients: 4, Receivers: 4, Batch: 100, Size: payloadBytes},
				Queue: target, WarmUp: t.window / 4, Duration: t.window,
			})
			return result.PerSecond, errors.Join(err, target.Close())
		}
	}
	rates, err := t.medians(cycle(defaultRetention), cycle(0))
	if err == nil {
		t.reportShare("push, lock and delete in batches of 100, against history off", rates[0], rates[1])
	}
	return err
}

// An event covers one call's messages in one queue, so a batch across a thousand queues makes a thousand events.
// Each message is pushed, locked, extended several times and deleted, since extending is the quickest of these.
const (
	extensions       = 7
	eventsPerMessage = extensions + 3
)

// historyLookup times reads of one message's history and of its status, from the oldest messages to the newest, among
// very many events.
func historyLookup(ctx context.Context, t *trial) error {
	batches := t.scaled(10_000_000 / eventsPerMessage / client.MaxBatch)
	t.title = runner.Commas(batches*client.MaxBatch*eventsPerMessage) + " events"
	samples := make([]string, batches)
	prefixes := make(chan string, bulkClients)
	for i := range bulkClients {
		prefixes <- fmt.Sprint("h", i)
	}
	var claimed atomic.Int64
	progress := rate.Sometimes{Interval: progressInterval}
	err := repeat(ctx, bulkClients, func(ctx context.Context) (_ bool, err error) {
		batch := claimed.Add(1) - 1
		prefix := <-prefixes
		defer func() { prefixes <- prefix }()
		if batch >= batches {
			return false, nil
		}
		progress.Do(func() { log.Printf("  made %s of %s", runner.Commas(batch*client.MaxBatch*eventsPerMessage), t.title) })
		samples[batch], err = t.passThroughQueues(ctx, prefix)
		return true, err
	})
	if err != nil {
		return err
	}
	// The statuses come first, so that no read of a history has brought their pages into a cache.
	err = t.timeLookups("one message's status", samples, func(id string) error {
		status, err := t.client.Status(ctx, id, client.StatusOptions{})
		if err == nil && status.State != wire.StateDone {
			return fmt.Errorf("message %s is %s, and should be done", id, status.State)
		}
		return err
	})
	if err != nil {
		return err
	}
	return t.timeLookups("one message's history", samples, func(id string) error {
		history, err := t.client.History(ctx, id)
		if err == nil && len(history.Events) != eventsPerMessage {
			return fmt.Errorf("message %s has %d events, and should have %d", id, len(history.Events), eventsPerMessage)
		}
		return err
	})
}

// timeLookups reports how long a lookup takes, for ids that are spread evenly over the samples.
func (t *trial) timeLookups(figure string, samples []string, lookUp func(id string) error) error {
	var times load.Histogram
	count := min(len(samples), lookups)
	for i := range count {
		startedAt := time.Now()
		if err := lookUp(samples[i*len(samples)/count]); err != nil {
			return err
		}
		times.Add(time.Since(startedAt))
	}
	latency := times.Latency()
	t.report(figure, fmt.Sprintf("%.1f ms at p99, %.1f ms at p50", latency.P99, latency.P50))
	return nil
}

// passThroughQueues takes one message through each queue under a prefix, and returns the id of one of the messages.
func (t *trial) passThroughQueues(ctx context.Context, prefix string) (string, error) {
	ids, err := messageRange{
		end: client.MaxBatch, bytes: load.MinSize, subject: across(prefix, client.MaxBatch),
	}.push(ctx, t.client)
	if err != nil {
		return "", err
	}
	messages, err := t.lockExactly(ctx, prefix+".*", client.MaxBatch)
	held := receipts(messages)
	for i := 0; err == nil && i < extensions; i++ {
		_, err = t.client.Extend(ctx, 0, held...)
	}
	if err != nil {
		return "", err
	}
	return ids[rand.N(len(ids))], t.client.Delete(ctx, held...)
}
