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
	// duplicateWait is how long receivers go on after the last message, in case a duplicate follows it.
	duplicateWait = 50 * time.Millisecond
)

// A driver carries out one run: it connects the clients, applies the phases and checks what came out.
type driver struct {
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

func (d *driver) measure(ctx context.Context) (Result, error) {
	if err := d.connect(ctx); err != nil {
		return Result{}, err
	}
	if d.WarmUp > 0 {
		if err := (&phase{driver: d, duration: d.WarmUp}).apply(ctx); err != nil {
			return Result{}, err
		}
	}
	before := d.ledger.acknowledged.Load()
	measured := &phase{driver: d, duration: d.Duration, messages: d.Messages, disturb: d.Disturb}
	ended := func() {}
	if d.OnMeasure != nil {
		ended = d.OnMeasure()
	}
	if err := measured.apply(ctx); err != nil {
		return Result{}, err
	}
	ended()
	result := Result{
		Load: d.Load, Messages: d.ledger.acknowledged.Load() - before, Seconds: measured.elapsed.Seconds(),
		Call: measured.calls.Latency(), EndToEnd: measured.endToEnd.Latency(), LongestGap: Milliseconds(measured.longestGap),
	}
	result.PerSecond = float64(result.Messages) / result.Seconds
	if d.Workload == FanOut {
		result.PerSecond *= float64(d.Receivers)
	}
	if d.Workload == Push {
		if err := d.consume(ctx, min(wire.MaxBatch, drainBytes/d.Size)); err != nil {
			return Result{}, err
		}
	}
	err := d.ledger.settle(ctx)
	time.Sleep(duplicateWait)
	return result, err
}

// connect starts the workload's receivers and makes its clients.
func (d *driver) connect(ctx context.Context) (err error) {
	var open func(context.Context) (Put, error)
	backlog := backlogCalls * d.Clients * d.Batch
	switch d.Workload {
	case Push:
		open = d.Queue.Producer
	case PushLockDelete:
		d.backlog = int64(backlog)
		open = d.Queue.Producer
		err = d.consume(ctx, d.Batch)
	case FanOut:
		d.backlog = int64(min(backlog, maxBusBacklog, maxBusBacklogBytes/d.Size))
		open = d.Bus.Sender
		err = d.subscribe(ctx)
	case Request:
		replies := d.ledger.newOutlet()
		open = func(ctx context.Context) (Put, error) { return d.caller(ctx, replies) }
		err = d.Bus.Echo(ctx)
	}
	for err == nil && len(d.puts) < d.Clients {
		var put Put
		put, err = open(ctx)
		d.puts = append(d.puts, put)
	}
	return err
}

func (d *driver) consume(ctx context.Context, batch int) error {
	shared := d.ledger.newOutlet()
	for range d.Receivers {
		get, err := d.Queue.Consumer(ctx, batch)
		if err != nil {
			return err
		}
		d.background.Go(func() {
			for ctx.Err() == nil {
				payloads, err := get(ctx)
				if err != nil {
					d.fail(fmt.Errorf("consuming: %w", err))
				}
				for _, payload := range payloads {
					d.receive(shared, payload)
				}
			}
		})
	}
	return nil
}

func (d *driver) subscribe(ctx context.Context) error {
	for range d.Receivers {
		own := d.ledger.newOutlet()
		if err := d.Bus.Subscribe(ctx, func(payload []byte) { d.receive(own, payload) }); err != nil {
			return err
		}
	}
	return nil
}

func (d *driver) receive(o *outlet, payload []byte) {
	number, due, err := d.ledger.receive(o, payload)
	if err != nil {
		d.fail(err)
	} else if number%int64(d.Batch) == 0 { // Only one message of each batch is timed, to save clock reads.
		d.phase.Load().endToEnd.Add(d.ledger.now() - due)
	}
}

func (d *driver) caller(ctx context.Context, replies *outlet) (Put, error) {
	call, err := d.Bus.Caller(ctx)
	return func(ctx context.Context, payloads [][]byte) error {
		reply, err := call(ctx, payloads[0])
		if err != nil {
			return err
		}
		if string(reply) != string(payloads[0]) {
			return fmt.Errorf("a request got another's reply, or a changed one: %.60q", reply)
		}
		_, _, err = d.ledger.receive(replies, reply)
		return err
	}, err
}

// watch reports progress, and fails a run in which nothing moves.
func (d *driver) watch(ctx context.Context) {
	ticker := time.NewTicker(min(time.Second, d.Patience))
	defer ticker.Stop()
	// At a low fixed rate, a pause between calls is no stall.
	patience := d.Patience
	if d.Rate > 0 {
		patience += d.dueAfter(int64(d.Batch))
	}
	var lastMove Progress
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now := Progress{Elapsed: d.ledger.now(), Acknowledged: d.ledger.acknowledged.Load(), Received: d.ledger.received()}
		if d.Progress != nil {
			d.Progress(now)
		}
		if now.Acknowledged != lastMove.Acknowledged || now.Received != lastMove.Received {
			lastMove = now
		} else if now.Elapsed-lastMove.Elapsed >= patience {
			d.fail(d.stall())
		}
	}
}

func (d *driver) stall() error {
	if missing := d.ledger.missing(); missing > 0 {
		return fmt.Errorf("%d of %d acknowledged messages did not come out within %s",
			missing, d.ledger.acknowledged.Load(), d.Patience)
	}
	return fmt.Errorf("no call was acknowledged for %s", d.Patience)
}

// dueAfter is how long the fixed rate takes to offer that many messages.
func (d *driver) dueAfter(messages int64) time.Duration {
	return time.Duration(float64(messages) / float64(d.Rate) * float64(time.Second))
}
