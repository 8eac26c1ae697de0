package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/wire"
)

const (
	// A job's progress is sent every minProgressInterval at most. The interval grows by progressIntervalPerJob for each
	// running job, so that a whole worker makes at most 200 such calls a second.
	minProgressInterval    = 500 * time.Millisecond
	progressIntervalPerJob = 5 * time.Millisecond
	// Nothing can be stored after run_until. So for finalProgressSpan before it, the interval is finalProgressInterval.
	finalProgressSpan     = time.Second
	finalProgressInterval = 100 * time.Millisecond
	// maxProgressCalls is how many calls with progress a worker has under way at once.
	maxProgressCalls = 16
)

// A ProgressReceiver takes the values that a handler gives to [Message.Progress].
type ProgressReceiver interface {
	ReceiveProgress(value jsontext.Value)
}

// Progress reports how far a worker's handler has got, as a value of at most 1 KiB of JSON. [Client.Status] shows it, and
// the next attempt finds it in LastProgress.
//
// It never waits, and may be called often: the worker sends the first value at once, then the latest about twice a
// second, and the last before it releases the message. The only errors are a bad value, and a message that no worker
// handed out. For that message, use [Client.ExtendWithProgress].
func (m Message) Progress(value any) error {
	if m.progress == nil {
		return &Error{Code: codeInvalidRequest, Detail: "the message is not a worker's; use ExtendWithProgress with its receipt"}
	}
	encoded, err := encodeProgress(value)
	if err == nil {
		m.progress.ReceiveProgress(bytes.Clone(encoded))
	}
	return err
}

// WithProgressReceiver returns a copy of the message whose [Message.Progress] goes to the receiver. It is for tests, and for
// a program that has a loop of its own in place of [Client.Work].
func (m Message) WithProgressReceiver(receiver ProgressReceiver) Message {
	m.progress = receiver
	return m
}

// ExtendWithProgress is [Client.Extend] that also stores the messages' progress: a value of at most 1 KiB of JSON.
func (c *Client) ExtendWithProgress(ctx context.Context, lease time.Duration, value any, receipts ...string) (time.Time, error) {
	encoded, err := encodeProgress(value)
	if err != nil {
		return time.Time{}, err
	}
	extend := &call{path: "/v1/locks/extend", query: query("").duration("lease", lease)}
	return c.settle(ctx, extend, settlement{Receipts: receipts, Progress: encoded})
}

func encodeProgress(value any) ([]byte, error) {
	encoded, err := encodePayload(value)
	switch {
	case err != nil:
		return nil, fmt.Errorf("progress: %w", err)
	case !utf8.Valid(encoded):
		return nil, &Error{Code: codeInvalidRequest, Detail: "progress: it is not UTF-8"}
	case len(encoded) > wire.MaxProgressBytes:
		return nil, &Error{Code: codeInvalidRequest, Detail: fmt.Sprintf(
			"progress: it has %d bytes; give JSON of at most %d", len(encoded), wire.MaxProgressBytes)}
	}
	return encoded, nil
}

// progress holds what one job's handler has reported, until it is sent.
type progress struct {
	// sending is held during a call, so that an older value never overtakes a newer one.
	sending sync.Mutex

	mu sync.Mutex
	// unsent is the latest value, or nil if that has been sent. timer is set while a call for it is due.
	unsent jsontext.Value
	timer  *time.Timer
	sentAt time.Time
	ended  bool
}

// ReceiveProgress implements ProgressReceiver.
func (j *job) ReceiveProgress(value jsontext.Value) {
	p := &j.progress
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.ended {
		p.unsent = value
		j.scheduleProgress()
	}
}

// scheduleProgress makes sure that a call is due. The caller holds the mutex of the job's progress.
func (j *job) scheduleProgress() {
	p := &j.progress
	if p.timer != nil {
		return
	}
	interval := max(minProgressInterval, time.Duration(j.worker.jobCount())*progressIntervalPerJob)
	if !j.runUntil.IsZero() && !p.sentAt.IsZero() {
		interval = min(interval, max(j.runUntil.Sub(p.sentAt)-finalProgressSpan, finalProgressInterval))
	}
	p.timer = time.AfterFunc(time.Until(p.sentAt.Add(interval)), j.flushProgress)
}

func (w *worker) jobCount() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.jobs)
}

// flushProgress waits for a call that is under way, and then sends the latest value, if that is unsent.
func (j *job) flushProgress() {
	w := j.worker
	p := &j.progress
	p.sending.Lock()
	defer p.sending.Unlock()
	if !p.hasUnsent() {
		return
	}
	w.progressCalls <- struct{}{}
	defer func() { <-w.progressCalls }()
	value := p.take()
	if value == nil {
		return
	}
	_, err := w.client.ExtendWithProgress(context.Background(), w.options.Lease, value, j.receipt)

	p.mu.Lock()
	ended := p.ended
	if transient(err) && !ended && p.unsent == nil {
		p.unsent = value
		j.scheduleProgress()
	}
	p.mu.Unlock()
	// The watch tells the handler of a lost lock.
	if err != nil && !ended && !errors.Is(err, ErrLockLost) {
		w.reportOn(j.id, fmt.Errorf("storing its progress: %w", err))
	}
}

func (p *progress) hasUnsent() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.unsent != nil
}

// take returns the unsent value, and counts it as sent.
func (p *progress) take() jsontext.Value {
	p.mu.Lock()
	defer p.mu.Unlock()
	value := p.unsent
	p.dropUnsent()
	p.sentAt = time.Now()
	return value
}

func (p *progress) dropUnsent() {
	p.unsent = nil
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
}

// endProgress drops an unsent value, and every later one.
func (j *job) endProgress() {
	p := &j.progress
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
	p.dropUnsent()
}
