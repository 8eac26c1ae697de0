package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

const (
	// atOnce is the concurrency of the rows that have any.
	atOnce    = 50
	batchSize = 100
	// warmUpDivisor makes a warm-up a quarter of a run's length.
	warmUpDivisor = 4
	// maxUnheard is how far senders may be ahead of their subscriber, which is less than its buffer holds.
	maxUnheard = 500
	// A worker's first backlog has firstBacklog messages. The later ones are sized by its speed.
	firstBacklog = 200
	maxBacklog   = 200_000
)

type job struct {
	Text string `json:"text"`
}

// jobOf returns a job whose JSON has that many bytes.
func jobOf(bytes int) job { return job{Text: strings.Repeat("x", bytes-len(`{"text":""}`))} }

var smallJob = jobOf(256)

// A trial is one run, on a subject of its own.
type trial struct {
	client  *client.Client
	subject string
	length  time.Duration
}

// withTrial runs measure, and then removes what it left in the queue.
func (b *bench) withTrial(ctx context.Context, measure func(trial) (float64, error)) (float64, error) {
	c, err := client.New(client.Config{URLs: []string{b.url}, Token: b.token})
	if err != nil {
		return 0, err
	}
	defer c.Close()
	t := trial{client: c, subject: "bench-" + rand.Text(), length: b.length}
	rate, err := measure(t)
	_, purgeErr := c.Purge(ctx, t.subject, wire.StateAll)
	return rate, errors.Join(err, purgeErr)
}

func measureGo(ctx context.Context, b *bench, row string) (float64, error) {
	return b.withTrial(ctx, func(t trial) (float64, error) {
		callers := 1
		if strings.HasSuffix(row, "-50") {
			callers = atOnce
		}
		switch row {
		case "push-serial", "push-50":
			return t.repeat(callers, t.pusher(ctx, smallJob))
		case "push-bytes":
			return t.repeat(callers, t.pusher(ctx, make(client.Bytes, 256)))
		case "push-large":
			return t.repeat(callers, t.pusher(ctx, jobOf(100<<10)))
		case "push-batch":
			rate, err := t.repeat(callers, func() error { return t.fill(ctx, batchSize) })
			return batchSize * rate, err
		case "work-1", "work-50":
			return t.drain(ctx, func(count int) error {
				return t.client.Run(ctx, t.subject, client.WorkOptions{Concurrency: callers, Count: count},
					client.Typed(func(context.Context, client.Message, job) error { return nil }))
			})
		case "send", "send-50":
			return t.repeat(callers, func() error { return t.send(ctx) })
		case "request", "request-50":
			return t.request(ctx, callers)
		case "cancel":
			return t.timeCancels(ctx, t.workUntilCancelled)
		case "subscribe":
			return t.subscribe(ctx)
		}
		return 0, fmt.Errorf("the Go client has no row %s", row)
	})
}

// repeat calls from several goroutines, first to warm up and then against the clock. It returns calls a second.
func (t trial) repeat(callers int, call func() error) (rate float64, err error) {
	for _, length := range []time.Duration{t.length / warmUpDivisor, t.length} {
		var calls atomic.Int64
		var calling errgroup.Group
		startedAt := time.Now()
		for range callers {
			calling.Go(func() error {
				for time.Since(startedAt) < length {
					if err := call(); err != nil {
						return err
					}
					calls.Add(1)
				}
				return nil
			})
		}
		if err := calling.Wait(); err != nil {
			return 0, err
		}
		rate = float64(calls.Load()) / time.Since(startedAt).Seconds()
	}
	return rate, nil
}

// drain times a worker on backlogs that are pushed while the clock is stopped. The first backlog only warms it up.
func (t trial) drain(ctx context.Context, work func(count int) error) (rate float64, err error) {
	timeBacklog := func(count int) (time.Duration, error) {
		if err := t.fill(ctx, count); err != nil {
			return 0, err
		}
		startedAt := time.Now()
		err := work(count)
		return time.Since(startedAt), err
	}
	warmUp, err := timeBacklog(firstBacklog)
	rate = firstBacklog / warmUp.Seconds()
	var jobs int
	var spent time.Duration
	for err == nil && spent < t.length*4/5 {
		count := min(int(rate*(t.length-spent).Seconds())+1, maxBacklog)
		var took time.Duration
		took, err = timeBacklog(count)
		jobs += count
		spent += took
		rate = float64(jobs) / spent.Seconds()
	}
	return rate, err
}

func (t trial) pusher(ctx context.Context, payload any) func() error {
	return func() error {
		_, err := t.client.Push(ctx, t.subject, payload, client.PushOptions{})
		return err
	}
}

func (t trial) fill(ctx context.Context, count int) error {
	drafts := slices.Repeat([]client.Draft{{Subject: t.subject, Payload: smallJob}}, min(count, client.MaxBatch))
	for left := count; left > 0; left -= len(drafts) {
		if _, err := t.client.PushBatch(ctx, client.Batch{Messages: drafts[:min(left, len(drafts))]}); err != nil {
			return err
		}
	}
	return nil
}

func (t trial) send(ctx context.Context) error {
	_, err := t.client.Send(ctx, t.subject, smallJob, client.SendOptions{})
	return err
}

func (t trial) request(ctx context.Context, callers int) (float64, error) {
	responder, err := t.client.Respond(ctx, client.RespondOptions{Patterns: []string{t.subject}},
		client.TypedResponder(func(_ context.Context, _ client.BusMessage, question job) (job, error) { return question, nil }))
	if err != nil {
		return 0, err
	}
	rate, err := t.repeat(callers, func() error {
		_, err := t.client.Request(ctx, t.subject, smallJob, client.RequestOptions{})
		return err
	})
	return rate, errors.Join(err, responder.Close())
}

// subscribe counts messages that were both sent and heard.
func (t trial) subscribe(ctx context.Context) (float64, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	unheard := make(chan struct{}, maxUnheard)
	options := client.SubscribeOptions{
		Patterns: []string{t.subject}, OnGap: func(client.Gap) { fail(errors.New("the subscription lost messages")) },
	}
	subscription, err := t.client.Subscribe(ctx, options, func(context.Context, client.BusMessage) { <-unheard })
	if err != nil {
		return 0, err
	}
	rate, err := t.repeat(atOnce, func() error {
		select {
		case unheard <- struct{}{}:
			return t.send(ctx)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
	return rate, errors.Join(err, subscription.Close())
}
