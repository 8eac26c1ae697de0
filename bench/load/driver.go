package load

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/busq/busq/api/wire"
)

const (
	// backlogCalls is how many calls of each client may wait to come out. Without a bound, producers would take the
	// processors from consumers, and the run would measure a growing backlog.
	backlogCalls = 16
	// The bus drops what a subscriber is too slow for, so a fan-out stays within half of a subscription's buffer.
	maxBusBacklog      = 5000
	maxBusBacklogBytes = 4 << 20

	// drainBytes bounds a call that empties the queue after a run of pushes.
	drainBytes = 1 << 20
	// afterword is how long receivers go on after the last message, in case a copy follows it.
	afterword = 50 * time.Millisecond
)

type run struct {
	Config
	ledger *ledger
	puts   []Put
	// backlog is the most messages that may have gone in and not come out; 0 for no limit.
	backlog int64
	// phase is the load under way.
	phase atomic.Pointer[phase]

	fail       context.CancelCauseFunc
	background sync.WaitGroup
}

func (r *run) measure(ctx context.Context) (Result, error) {
	if err := r.connect(ctx); err != nil {
		return Result{}, err
	}
	if r.WarmUp > 0 {
		if err := (&phase{run: r, duration: r.WarmUp}).apply(ctx); err != nil {
			return Result{}, err
		}
	}
	before := r.ledger.acknowledged.Load()
	measured := &phase{run: r, duration: r.Duration, messages: r.Messages, disturb: r.Disturb}
	if err := measured.apply(ctx); err != nil {
		return Result{}, err
	}
	result := Result{
		Load: r.Load, Messages: r.ledger.acknowledged.Load() - before, Seconds: measured.elapsed.Seconds(),
		Call: measured.calls.Latency(), EndToEnd: measured.endToEnd.Latency(), LongestGap: Milliseconds(measured.longestGap),
	}
	result.PerSecond = float64(result.Messages) / result.Seconds
	if r.Workload == FanOut {
		result.PerSecond *= float64(r.Receivers)
	}
	if r.Workload == Push {
		if err := r.consume(ctx, min(wire.MaxBatch, drainBytes/r.Size)); err != nil {
			return Result{}, err
		}
	}
	err := r.ledger.settle(ctx)
	time.Sleep(afterword)
	return result, err
}

// connect starts the workload's receivers and makes its clients.
func (r *run) connect(ctx context.Context) (err error) {
	var open func(context.Context) (Put, error)
	backlog := backlogCalls * r.Clients * r.Batch
	switch r.Workload {
	case Push:
		open = r.Queue.Producer
	case PushLockDelete:
		r.backlog, open, err = int64(backlog), r.Queue.Producer, r.consume(ctx, r.Batch)
	case FanOut:
		r.backlog, open, err = int64(min(backlog, maxBusBacklog, maxBusBacklogBytes/r.Size)), r.Bus.Sender, r.subscribe(ctx)
	case Request:
		replies := r.ledger.newOutlet()
		open, err = func(ctx context.Context) (Put, error) { return r.caller(ctx, replies) }, r.Bus.Echo(ctx)
	}
	for err == nil && len(r.puts) < r.Clients {
		var put Put
		put, err = open(ctx)
		r.puts = append(r.puts, put)
	}
	return err
}

func (r *run) consume(ctx context.Context, batch int) error {
	shared := r.ledger.newOutlet()
	for range r.Receivers {
		get, err := r.Queue.Consumer(ctx, batch)
		if err != nil {
			return err
		}
		r.background.Go(func() {
			for ctx.Err() == nil {
				payloads, err := get(ctx)
				if err != nil {
					r.fail(fmt.Errorf("consuming: %w", err))
				}
				for _, payload := range payloads {
					r.receive(shared, payload)
				}
			}
		})
	}
	return nil
}

func (r *run) subscribe(ctx context.Context) error {
	for range r.Receivers {
		own := r.ledger.newOutlet()
		if err := r.Bus.Subscribe(ctx, func(payload []byte) { r.receive(own, payload) }); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) receive(o *outlet, payload []byte) {
	number, due, err := r.ledger.receive(o, payload)
	if err != nil {
		r.fail(err)
	} else if number%int64(r.Batch) == 0 { // one message of each batch is timed, which spares the clock
		r.phase.Load().endToEnd.Add(r.ledger.now() - due)
	}
}

func (r *run) caller(ctx context.Context, replies *outlet) (Put, error) {
	call, err := r.Bus.Caller(ctx)
	return func(ctx context.Context, payloads [][]byte) error {
		reply, err := call(ctx, payloads[0])
		if err != nil {
			return err
		}
		if string(reply) != string(payloads[0]) {
			return fmt.Errorf("a request got another's reply, or a changed one: %.60q", reply)
		}
		_, _, err = r.ledger.receive(replies, reply)
		return err
	}, err
}

// watch reports progress, and fails a run in which nothing moves.
func (r *run) watch(ctx context.Context) {
	ticker := time.NewTicker(min(time.Second, r.Patience))
	defer ticker.Stop()
	// At a low fixed rate, a pause between calls is no stall.
	patience := r.Patience
	if r.Rate > 0 {
		patience += r.dueAfter(int64(r.Batch))
	}
	var lastMove Progress
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now := Progress{Elapsed: r.ledger.now(), Acknowledged: r.ledger.acknowledged.Load(), Received: r.ledger.received()}
		if r.Progress != nil {
			r.Progress(now)
		}
		if now.Acknowledged != lastMove.Acknowledged || now.Received != lastMove.Received {
			lastMove = now
		} else if now.Elapsed-lastMove.Elapsed >= patience {
			r.fail(r.stall())
		}
	}
}

func (r *run) stall() error {
	if missing := r.ledger.missing(); missing > 0 {
		return fmt.Errorf("%d of %d acknowledged messages did not come out within %s", missing, r.ledger.acknowledged.Load(), r.Patience)
	}
	return fmt.Errorf("no call was acknowledged for %s", r.Patience)
}

// dueAfter is how long the fixed rate takes to offer that many messages.
func (r *run) dueAfter(messages int64) time.Duration {
	return time.Duration(float64(messages) / float64(r.Rate) * float64(time.Second))
}
