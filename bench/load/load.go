// Package load puts load on a message system and measures it. `busq bench` runs it on a cluster, and bench/peers on
// other systems too, so that all are driven and judged by the same code.
//
// Every message is numbered. A run fails unless each acknowledged message came out exactly once, unchanged. At a
// fixed rate, latency counts from when a call was due, so a stall is charged to all the calls that it held up.
package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/busq/busq/api/wire"
)

// A Workload is a kind of load.
type Workload string

// The workloads.
const (
	// Push times pushes alone. The queue is emptied and checked afterwards, off the clock.
	Push Workload = "push"
	// PushLockDelete times messages all the way through a queue.
	PushLockDelete Workload = "push-lock-delete"
	// Request times requests on the bus, which one responder echoes.
	Request Workload = "request"
	// FanOut times sends on the bus, each heard by every subscriber. Its rate counts deliveries.
	FanOut Workload = "fan-out"
)

const (
	// MaxClients bounds a run's clients, and its receivers.
	MaxClients = 10_000
	// defaultPatience outlasts an election in any of the systems measured.
	defaultPatience = 30 * time.Second
)

// A Put hands over a batch of payloads and returns once the system has acknowledged them. It does not keep
// the payloads.
type Put func(ctx context.Context, payloads [][]byte) error

// A Get deletes the messages that it gave last, waits for more, and returns their payloads as soon as they arrive.
// It may return none. The payloads are valid until its next call.
type Get func(ctx context.Context) ([][]byte, error)

// A Call makes one request and returns the reply.
type Call func(ctx context.Context, payload []byte) ([]byte, error)

// A Queue is an empty, durable queue. Each function that it returns is used by one goroutine.
type Queue interface {
	Producer(ctx context.Context) (Put, error)
	Consumer(ctx context.Context, batch int) (Get, error)
}

// A Bus is a subject that nobody else uses. Subscribe and Echo return once senders can reach them.
type Bus interface {
	Sender(ctx context.Context) (Put, error)
	Subscribe(ctx context.Context, hear func(payload []byte)) error
	Caller(ctx context.Context) (Call, error)
	Echo(ctx context.Context) error
}

// Load says what a run does, and with how many clients.
type Load struct {
	Workload Workload `json:"workload"`
	// Clients push, send or request. Receivers are the consumers or the subscribers.
	Clients   int `json:"clients"`
	Receivers int `json:"receivers"`
	// Batch is the number of messages in a call, and Size the number of bytes in a payload.
	Batch int `json:"batch"`
	Size  int `json:"size"`
	// Rate is the messages a second that all clients offer together. At 0, each client calls again as soon as it can.
	Rate int `json:"offered_rate,omitzero"`
}

// Config describes a run.
type Config struct {
	Load
	// Queue or Bus is needed, as the workload demands.
	Queue Queue
	Bus   Bus

	// WarmUp is load that is checked but not measured.
	WarmUp time.Duration
	// The load ends after Duration or after Messages, whichever is set and comes first.
	Duration time.Duration
	Messages int64
	// Disturb, if set, runs beside the measured load, which ends when it returns. Calls may then fail, and their
	// messages may come out once or not at all.
	Disturb func(ctx context.Context, acknowledged func() int64) error
	// Patience is how long a run waits for an answer, or for a missing message: 30 s by default.
	Patience time.Duration
	// OnMeasure, if set, is called when the measured load begins. The function that it returns is called when that load
	// has ended.
	OnMeasure func() (ended func())
	// Progress, if set, is called every second.
	Progress func(Progress)
}

// Progress is how far a run has come, warm-up included.
type Progress struct {
	Elapsed      time.Duration
	Acknowledged int64
	// Received counts the messages that came out. In a fan-out it is the slowest subscriber's count.
	Received int64
}

// Result is what a run measured.
type Result struct {
	Load
	Messages  int64   `json:"messages"`
	Seconds   float64 `json:"seconds"`
	PerSecond float64 `json:"per_second"`
	// Call is the latency of a push, a send or a request.
	Call Latency `json:"call_ms"`
	// EndToEnd is from when a message's push or send was due to its arrival at a receiver.
	EndToEnd Latency `json:"end_to_end_ms,omitzero"`
	// LongestGap is the longest time in which no call was acknowledged, in milliseconds.
	LongestGap float64 `json:"longest_gap_ms"`
}

// ErrConfig marks the error of a run that was refused before it began.
var ErrConfig = errors.New("bad load")

// Run applies the load, checks what came out and returns the measurements.
func Run(ctx context.Context, config Config) (Result, error) {
	if err := config.check(); err != nil {
		return Result{}, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	config.Patience = cmp.Or(config.Patience, defaultPatience)
	d := &driver{Config: config, ledger: newLedger(config.Size)}
	ctx, d.fail = context.WithCancelCause(ctx)
	defer d.background.Wait()
	defer d.fail(nil)
	d.background.Go(func() { d.watch(ctx) })
	result, err := d.measure(ctx)
	err = cmp.Or(context.Cause(ctx), err)
	if err != nil {
		return Result{}, err
	}
	return result, nil
}

func (c Config) check() error {
	queued := c.Workload == Push || c.Workload == PushLockDelete
	switch {
	case !queued && c.Workload != Request && c.Workload != FanOut:
		return fmt.Errorf("%q is not a workload: choose %s, %s, %s or %s", c.Workload, Push, PushLockDelete, Request, FanOut)
	case queued && c.Queue == nil || !queued && c.Bus == nil:
		return fmt.Errorf("the system cannot run %s", c.Workload)
	case min(c.Clients, c.Receivers) < 1 || max(c.Clients, c.Receivers) > MaxClients:
		return fmt.Errorf("clients and receivers must be from 1 to %d", MaxClients)
	case c.Batch < 1 || c.Batch > wire.MaxBatch:
		return fmt.Errorf("batch must be from 1 to %d", wire.MaxBatch)
	case c.Workload == Request && (c.Batch != 1 || c.Receivers != 1):
		return errors.New("a request is one message to one responder: batch and receivers must be 1")
	case c.Size < MinSize || c.Size > wire.MaxPayloadBytes:
		return fmt.Errorf("size must be from %d to %d bytes", MinSize, wire.MaxPayloadBytes)
	case c.Batch*c.Size >= wire.MaxBodyBytes:
		return fmt.Errorf("%d messages of %d bytes do not fit in a call of 8 MiB: lower batch or size", c.Batch, c.Size)
	case c.Rate < 0 || c.Messages < 0 || c.Duration < 0 || c.WarmUp < 0:
		return errors.New("rate, messages, duration and warm-up may not be negative")
	case c.Duration == 0 && c.Messages == 0 && c.Disturb == nil:
		return errors.New("the run has no end: give a duration or a number of messages")
	}
	return nil
}
