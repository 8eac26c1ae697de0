package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// defaultWorkLease is short because it is extended: it is how long the messages of a dead worker stay hidden.
	defaultWorkLease = time.Minute
	defaultDrain     = 30 * time.Second
	// abandonAfter is how long a handler is waited for at shutdown, once its context has ended.
	abandonAfter = 10 * time.Second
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
	// OnError is told of the errors that do not stop the worker: lost locks, and calls that failed. It may be called
	// concurrently.
	OnError func(error)
}

type deadError struct{ error }

func (e deadError) Unwrap() error { return e.error }

// Dead marks a handler's error as one that no retry will fix, so that its message is set aside at once.
func Dead(err error) error { return deadError{cmp.Or(err, errors.New("given up by its handler"))} }

type worker struct {
	client   *Client
	options  WorkOptions
	handle   func(context.Context, Message) error
	leases   leases
	deletes  deletes
	policies policies
	// feeding ends when the worker locks no more, and handling when it can no longer wait for its handlers.
	feeding, handling context.Context
	// slots holds a token for each message that is held or being asked for.
	slots chan struct{}
	// running counts the messages that have not been settled or abandoned.
	running sync.WaitGroup

	mu sync.Mutex
	// handled has the receipts of the messages whose handlers are running.
	handled map[*lease]string
}

// Work locks messages under a pattern and calls handle for each. It deletes a message whose handler returns nil, and
// releases one whose handler fails or panics, with the error's type and text as the reason. If a lock is lost, the
// handler's context ends with the cause [ErrLockLost]. From its third attempt a failed message is delayed by a second,
// doubling to a minute, unless a policy sets its retry delay. If a handler returns the error of a [Client.Reply] whose
// payload cannot be sent, its request is rejected and not run again.
//
// When ctx ends, Work lets running handlers finish, settles their messages and returns nil. A handler that fails once
// Drain is over, or with [ErrShutdown], spends no attempt. Work waits through outages. It returns an error if busq refuses
// to lock, or if a handler is still running 10 s after Drain, whose message it then releases.
func (c *Client) Work(
	ctx context.Context, pattern string, options WorkOptions, handle func(context.Context, Message) error,
) error {
	if options.Concurrency < 0 || options.Count < 0 || options.Lease != 0 && options.Lease < time.Second {
		return &Error{Code: codeInvalidRequest, Detail: "concurrency and count may not be negative, and a lease is at least 1s"}
	}
	options.Lease = cmp.Or(options.Lease, defaultWorkLease)
	w := &worker{client: c, options: options, handle: handle, slots: make(chan struct{}, cmp.Or(options.Concurrency, 1))}
	w.handled = map[*lease]string{}
	w.leases = leases{client: c, length: options.Lease, report: w.report, held: map[string]*lease{}}

	handling, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(nil)
	ctx, beginDrain := context.WithCancel(ctx)
	defer beginDrain()
	feeding, stopFeeding := context.WithCancel(ctx)
	w.feeding = feeding
	w.handling = handling
	w.deletes = deletes{client: c, report: w.report}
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

	err := w.feed(ctx, pattern)
	if err != nil {
		beginDrain()
	}
	stopFeeding()
	w.deletes.stop()
	if abandoned := w.awaitHandlers(); abandoned != nil {
		err = errors.Join(err, abandoned)
	}
	w.deletes.calls.Wait()
	stopRenewing()
	background.Wait()
	return err
}

// awaitHandlers waits until every message is settled. If handlers outlast both the drain and abandonAfter, it releases
// their messages and returns an error.
func (w *worker) awaitHandlers() error {
	settled, finish := context.WithCancel(context.Background())
	go func() {
		defer finish()
		w.running.Wait()
	}()
	select {
	case <-settled.Done():
		return nil
	case <-w.handling.Done():
	}
	_ = sleep(settled, abandonAfter)
	w.mu.Lock()
	receipts := slices.Collect(maps.Values(w.handled))
	clear(w.handled)
	w.mu.Unlock()
	for _, receipt := range receipts {
		w.leases.drop(receipt)
		w.running.Done()
	}
	var err error
	if len(receipts) > 0 {
		err = fmt.Errorf("%w, and gave up on %d handlers that did not end with their contexts", ErrShutdown, len(receipts))
	}
	options := ReleaseOptions{Reason: ErrShutdown.Error(), Delay: new(time.Duration(0)), Uncounted: true}
	for batch := range slices.Chunk(receipts, MaxBatch) {
		err = errors.Join(err, w.client.Release(context.Background(), options, batch...))
	}
	<-settled.Done()
	return err
}

// feed locks messages and starts their handlers, until ctx ends, Count is reached or busq refuses a lock.
func (w *worker) feed(ctx context.Context, pattern string) error {
	key := newKey()
	for started := 0; w.options.Count == 0 || started < w.options.Count; {
		limit := MaxBatch
		if w.options.Count > 0 {
			limit = min(limit, w.options.Count-started)
		}
		free := w.reserve(ctx, limit)
		if free == 0 {
			return nil
		}
		messages, err := w.lock(ctx, pattern, LockOptions{Max: free, Lease: w.options.Lease, Key: key})
		// After a failure the next lock uses the same key, to fetch whatever that call may have locked.
		if err == nil {
			key = newKey()
		}
		for range free - len(messages) {
			<-w.slots
		}
		for _, message := range messages {
			w.start(message)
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

func (w *worker) lock(ctx context.Context, pattern string, options LockOptions) ([]Message, error) {
	// A lock that deletes does not wait, so that its deletes are soon known to be done.
	carried := w.deletes.take()
	if len(carried) == 0 {
		options.Wait = LongPoll
	}
	answer, err := w.client.deleteAndLock(ctx, pattern, options, receiptsOf(carried))
	w.deletes.locked(carried, answer.Failed, err)
	if err != nil && ctx.Err() != nil {
		// The call may have locked messages as it was cut. Repeating it fetches them, to be worked with the rest.
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
		defer cancel()
		options.Wait = 0
		return w.client.lock(last, pattern, options)
	}
	return answer.Messages, err
}

func (w *worker) start(message Message) {
	held := w.leases.hold(w.handling, message.Receipt)
	w.running.Add(1)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.handled[held] = message.Receipt
	go w.process(held, message)
}

// endHandling notes that a handler has returned. It reports false if the worker had given up on it.
func (w *worker) endHandling(held *lease) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, awaited := w.handled[held]
	delete(w.handled, held)
	return awaited
}

func (w *worker) process(held *lease, message Message) {
	defer func() { <-w.slots }()
	failure := w.run(held.ctx, message)
	if awaited := w.endHandling(held); !awaited {
		return
	}
	defer w.running.Done()
	w.leases.drop(message.Receipt)

	// Settling is tried even after a lapse, since a receipt holds until someone else has been given the message.
	if failure == nil {
		w.deletes.add(finished{id: message.ID, receipt: message.Receipt})
	} else {
		w.reportOn(message, w.release(context.WithoutCancel(held.ctx), message, failure))
	}
}

func (w *worker) reportOn(message Message, err error) {
	if err != nil {
		w.report(fmt.Errorf("message %s: %w", message.ID, err))
	}
}

func (w *worker) run(ctx context.Context, message Message) (err error) {
	ctx, end := w.client.tracer.StartHandler(ctx, Incoming{Subject: message.Subject, ID: message.ID, Meta: message.Meta})
	defer func() {
		if cause := recover(); cause != nil {
			err = panicError(cause)
		}
		end(err)
	}()
	return w.handle(ctx, message)
}

func (w *worker) report(err error) {
	if w.options.OnError != nil {
		w.options.OnError(err)
	}
}
