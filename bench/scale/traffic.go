package main

import (
	"context"
	"fmt"
	"log"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/runner"
	"github.com/busq/busq/bench/load"
)

const (
	payloadBytes = 256
	// bulkClients is enough to keep two cores busy with full batches.
	bulkClients      = 4
	progressInterval = 5 * time.Second
)

// repeat has each of the clients take steps until one of its steps says that there are no more.
func repeat(ctx context.Context, clients int, step func(ctx context.Context) (more bool, err error)) error {
	group, ctx := errgroup.WithContext(ctx)
	for range clients {
		group.Go(func() (err error) {
			for more := true; more && err == nil; {
				more, err = step(ctx)
			}
			return err
		})
	}
	return group.Wait()
}

// each makes one call for each number below count, from that many clients at once.
func each(ctx context.Context, clients int, count int64, call func(ctx context.Context, number int64) error) error {
	var claimed atomic.Int64
	return repeat(ctx, clients, func(ctx context.Context) (bool, error) {
		number := claimed.Add(1) - 1
		if number >= count {
			return false, nil
		}
		return true, call(ctx, number)
	})
}

// A traffic is a number of clients that each repeat one step.
type traffic struct {
	clients int
	step    func(context.Context) error
}

// during keeps the traffic going for as long as work takes, and times its steps. A step that fails ends the work.
func (tr traffic) during(ctx context.Context, work func(context.Context) error) (load.Latency, error) {
	var times load.Histogram
	var done atomic.Bool
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer done.Store(true)
		return work(ctx)
	})
	group.Go(func() error {
		return repeat(ctx, tr.clients, func(ctx context.Context) (bool, error) {
			startedAt := time.Now()
			err := tr.step(ctx)
			times.Add(time.Since(startedAt))
			return !done.Load(), err
		})
	})
	err := group.Wait()
	return times.Latency(), err
}

// oneWindow waits for as long as a rate is measured.
func (t *trial) oneWindow(ctx context.Context) error { return harness.Sleep(ctx, t.window) }

func longest(times load.Latency) time.Duration {
	return time.Duration(times.Max * float64(time.Millisecond))
}

// singlePushes returns traffic that pushes one message a call.
func (t *trial) singlePushes(clients int, subject string, pushed *atomic.Int64) traffic {
	return traffic{clients: clients, step: func(ctx context.Context) error {
		payload := jsontext.Value(load.AppendPayload(nil, pushed.Add(1), payloadBytes))
		_, err := t.client.Push(ctx, subject, payload, client.PushOptions{})
		return err
	}}
}

func (t *trial) fullLoad(subject string, pushed *atomic.Int64) traffic {
	return traffic{clients: cycleClients, step: func(ctx context.Context) error { return t.cycle(ctx, subject, pushed) }}
}

// A messageRange is the messages numbered from first up to, but not including, end.
type messageRange struct {
	first, end int64
	bytes      int
	subject    func(number int64) string
	// expiry, if set, is called once for each batch, and gives its expiry.
	expiry func() time.Duration
	// options, if set, completes each draft.
	options func(number int64, draft *client.Draft)
}

// into sends every message to one subject.
func into(subject string) func(int64) string { return func(int64) string { return subject } }

func (r messageRange) push(ctx context.Context, c *client.Client) ([]string, error) {
	var expiry time.Duration
	if r.expiry != nil {
		expiry = r.expiry()
	}
	drafts := make([]client.Draft, 0, r.end-r.first)
	payloads := make([]byte, 0, int(r.end-r.first)*r.bytes)
	for number := r.first; number < r.end; number++ {
		payloads = load.AppendPayload(payloads, number, r.bytes)
		payload := jsontext.Value(payloads[len(payloads)-r.bytes:])
		drafts = append(drafts, client.Draft{Subject: r.subject(number), Payload: payload, Expiry: expiry})
		if r.options != nil {
			r.options(number, &drafts[len(drafts)-1])
		}
	}
	return c.PushBatch(ctx, client.Batch{Messages: drafts})
}

// fill pushes a messageRange in full batches. They arrive in order only if there is one client.
func (t *trial) fill(ctx context.Context, clients int, whole messageRange) error {
	var claimed atomic.Int64
	progress := rate.Sometimes{Interval: progressInterval}
	return repeat(ctx, clients, func(ctx context.Context) (bool, error) {
		part := whole
		part.first += claimed.Add(client.MaxBatch) - client.MaxBatch
		part.end = min(part.first+client.MaxBatch, whole.end)
		if part.first >= part.end {
			return false, nil
		}
		progress.Do(func() {
			log.Printf("  pushing %s of %s", runner.Commas(part.end-whole.first), runner.Commas(whole.end-whole.first))
		})
		_, err := part.push(ctx, t.client)
		return true, err
	})
}

// lockAll locks every ready message for the rest of the trial, and gives each batch to handle.
func (t *trial) lockAll(
	ctx context.Context, pattern string, handle func(context.Context, []client.Message) error,
) (int64, error) {
	var locked atomic.Int64
	err := repeat(ctx, bulkClients, func(ctx context.Context) (bool, error) {
		messages, err := t.client.Lock(ctx, pattern, client.LockOptions{Max: client.MaxBatch, Lease: wire.MaxLease})
		if len(messages) == 0 {
			return false, err
		}
		locked.Add(int64(len(messages)))
		return true, handle(ctx, messages)
	})
	return locked.Load(), err
}

func receipts(messages []client.Message) []string {
	all := make([]string, len(messages))
	for i := range messages {
		all[i] = messages[i].Receipt
	}
	return all
}

// numberOf returns the number in a message's payload, and checks the payload's bytes.
func numberOf(message client.Message, bytes int) (int64, error) {
	number, intact := load.PayloadNumber(message.Payload, bytes)
	if !intact {
		return 0, fmt.Errorf("message %s came out changed", message.ID)
	}
	return number, nil
}

// expectHeld checks how many messages a queue holds, in any state.
func (t *trial) expectHeld(ctx context.Context, subject string, want int64) error {
	queue, err := t.client.Queue(ctx, subject)
	if held := queue.Ready + queue.Locked + queue.Delayed + queue.Dead; err == nil && held != want {
		return fmt.Errorf("%s holds %d messages, and should hold %d", subject, held, want)
	}
	return err
}

// expectEqual checks that all three nodes hold the same state.
func (t *trial) expectEqual(ctx context.Context) error {
	verified, err := t.client.Verify(ctx)
	if err == nil && (!verified.Equal || len(verified.Digests) != 3) {
		return fmt.Errorf("the nodes' states are not known to be equal: %+v", verified)
	}
	return err
}

func (t *trial) setHistory(ctx context.Context, retention time.Duration) error {
	_, err := t.client.ChangeSettings(ctx, wire.Settings{HistoryRetention: new(wire.Duration(retention))})
	return err
}

// medians takes the measurements in turn, round after round, and gives the median of each.
func (t *trial) medians(measures ...func() (float64, error)) ([]float64, error) {
	values := make([][]float64, len(measures))
	for round := range t.rounds {
		for i, measure := range runner.InTurn(round, measures) {
			value, err := measure()
			if err != nil {
				return nil, err
			}
			values[i] = append(values[i], value)
		}
	}
	medians := make([]float64, len(measures))
	for i := range values {
		medians[i] = load.Median(values[i])
	}
	return medians, nil
}
