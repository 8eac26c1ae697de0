package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// defaultWorkLease is short because it is extended: it is how long the messages of a dead worker stay hidden.
	defaultWorkLease = time.Minute
	defaultDrain     = 30 * time.Second
)

// ErrShutdown is the cause with which a handler's context ends when its worker can wait no longer.
var ErrShutdown = errors.New("the worker is shutting down")

// WorkOptions are the options of a worker.
type WorkOptions struct {
	// Concurrency is how many handlers may run at once: 1 by default. No more messages than that are held.
	Concurrency int
	// Lease is one minute by default, and is extended for as long as a handler runs.
	Lease time.Duration
	// Count, if set, ends the worker after that many messages, whatever became of them.
	Count int
	// Drain is how long running handlers get to finish once the worker's context has ended: 30 s by default.
	Drain time.Duration
	// OnError is told of the troubles that the worker outlives: lost locks, and calls that failed. It may be called
	// concurrently.
	OnError func(error)
}

type deadError struct{ error }

func (e deadError) Unwrap() error { return e.error }

// Dead marks a handler's error as one that no retry will mend, so that its message is set aside at once.
func Dead(err error) error { return deadError{cmp.Or(err, errors.New("given up by its handler"))} }

type worker struct {
	client  *Client
	options WorkOptions
	handle  func(context.Context, Message) error
	leases  leases
	// slots holds a token for each message that is held or being asked for.
	slots   chan struct{}
	running sync.WaitGroup
}

// Work locks messages under a pattern and calls handle for each. It deletes a message whose handler returns nil, and
// releases one whose handler fails or panics, with the error as the reason. If a lock is lost, the handler's context
// ends with the cause [ErrLockLost].
//
// When ctx ends, Work lets running handlers finish, settles their messages and returns nil. It outlasts outages, and
// returns an error only if locking is refused.
func (c *Client) Work(ctx context.Context, pattern string, options WorkOptions, handle func(context.Context, Message) error) error {
	if options.Concurrency < 0 || options.Count < 0 || options.Lease != 0 && options.Lease < time.Second {
		return &Error{Code: codeInvalidRequest, Detail: "concurrency and count may not be negative, and a lease is at least 1s"}
	}
	options.Lease = cmp.Or(options.Lease, defaultWorkLease)
	w := &worker{client: c, options: options, handle: handle, slots: make(chan struct{}, cmp.Or(options.Concurrency, 1))}
	w.leases = leases{client: c, length: options.Lease, report: w.report, held: map[string]*lease{}}

	handling, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(nil)
	renewing, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	background.Go(func() { w.leases.renew(renewing) })
	background.Go(func() {
		select {
		case <-ctx.Done():
			if sleep(renewing, cmp.Or(options.Drain, defaultDrain)) == nil {
				abort(ErrShutdown)
			}
		case <-renewing.Done():
		}
	})

	err := w.feed(ctx, handling, pattern)
	w.running.Wait()
	stopRenewing()
	background.Wait()
	return err
}

func (w *worker) feed(ctx, handling context.Context, pattern string) error {
	for started := 0; w.options.Count == 0 || started < w.options.Count; {
		limit := MaxBatch
		if w.options.Count > 0 {
			limit = min(limit, w.options.Count-started)
		}
		free := w.reserve(ctx, limit)
		if free == 0 {
			return nil
		}
		messages, err := w.lock(ctx, pattern, free)
		for range free - len(messages) {
			<-w.slots
		}
		for _, message := range messages {
			held := w.leases.hold(handling, message.Receipt)
			w.running.Go(func() { w.process(held, message) })
		}
		started += len(messages)
		switch {
		case ctx.Err() != nil:
			return nil
		case transient(err):
			w.report(err)
			_ = sleep(ctx, maxBackoff)
		case err != nil:
			return err
		}
	}
	return nil
}

// reserve waits for one free slot and takes as many as there are, up to limit. It takes none once ctx has ended.
func (w *worker) reserve(ctx context.Context, limit int) int {
	select {
	case w.slots <- struct{}{}:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return 0
	}
	free := 1
	for ; free < limit && len(w.slots) < cap(w.slots); free++ {
		w.slots <- struct{}{}
	}
	return free
}

func (w *worker) lock(ctx context.Context, pattern string, count int) ([]Message, error) {
	options := LockOptions{Max: count, Wait: LongPoll, Lease: w.options.Lease, Key: newKey()}
	messages, err := w.client.Lock(ctx, pattern, options)
	if err != nil && ctx.Err() != nil {
		// The call may have locked messages as it was cut. Repeating it fetches them, to be worked with the rest.
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTimeout)
		defer cancel()
		options.Wait = 0
		return w.client.Lock(last, pattern, options)
	}
	return messages, err
}

func (w *worker) process(held *lease, message Message) {
	defer func() { <-w.slots }()
	failure := w.run(held.ctx, message)
	w.leases.drop(message.Receipt)

	// Settling is tried even after a lapse, since a receipt holds until someone else has been given the message.
	ctx := context.WithoutCancel(held.ctx)
	var err error
	if failure == nil {
		err = w.client.Delete(ctx, message.Receipt)
	} else {
		_, dead := errors.AsType[deadError](failure)
		err = w.client.Release(ctx, ReleaseOptions{Reason: clip(failure.Error()), Dead: dead}, message.Receipt)
	}
	if err != nil {
		w.report(fmt.Errorf("message %s: %w", message.ID, err))
	}
}

func (w *worker) run(ctx context.Context, message Message) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the handler panicked: %v", cause)
		}
	}()
	return w.handle(ctx, message)
}

func (w *worker) report(err error) {
	if w.options.OnError != nil {
		w.options.OnError(err)
	}
}
