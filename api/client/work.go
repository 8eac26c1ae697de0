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

var (
	// ErrShutdown is the cause with which a handler's context ends when its worker can wait no longer.
	ErrShutdown = errors.New("the worker is shutting down")
	// ErrMaxRun is the cause with which a handler's context ends at its message's RunUntil.
	ErrMaxRun = errors.New("max_run exceeded")
	// ErrStuck ends a worker when most of its slots have handlers that ignore their contexts.
	ErrStuck = errors.New("the worker is stuck")
)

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
	// Grace is how long a handler gets to return once it has been told to stop: 10 s by default.
	Grace time.Duration
	// OnError is told of the errors that do not stop the worker: lost locks, calls that failed, and handlers that outlasted
	// their grace. It may be called concurrently.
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
	deletes  deletes
	policies policies
	// feeding ends when the worker locks no more, and handling when it can no longer wait for its handlers.
	feeding, handling context.Context
	// beginDrain ends the context of the worker itself, with a cause.
	beginDrain context.CancelCauseFunc
	// slots holds a token for each handler that is running, and for each message that is being asked for.
	slots chan struct{}
	// progressCalls holds a token for each call with progress that is under way.
	progressCalls chan struct{}
	// running counts the messages that have not been settled or given up.
	running sync.WaitGroup

	mu sync.Mutex
	// jobs has, by receipt, the jobs whose handlers are running and have not been given up.
	jobs map[string]*job
	// stuck counts the handlers that are stuck now, and givenUpAtShutdown those that outlasted both Drain and Grace.
	stuck, givenUpAtShutdown int
}

// Work locks messages under a pattern and calls handle for each. It deletes a message whose handler returns nil, and
// releases one whose handler fails or panics, with the error's type and text as the reason. From its third attempt a failed
// message is delayed by a second, doubling to a minute, unless it or a policy sets a retry delay. If a handler returns the
// error of a [Client.Reply] whose payload cannot be sent, its request is rejected and not run again.
//
// A handler's context ends within a second of its job, and [context.Cause] is then [ErrCancelled], [ErrLockLost] or
// [ErrMaxRun]. A cancelled job is done if its handler still returns nil, and otherwise cancelled. A handler may end its own
// lock by a reply, a batch, a delete or a release. Its context then stays open.
//
// A handler that is still running Grace after it was told to stop loses its lock, and is reported to OnError. Go cannot end
// it, so it keeps its place under Concurrency. Once more than half of those places have handlers that have run on for six
// times Grace, Work drains and returns [ErrStuck]. The program should then exit, and be started again.
//
// When ctx ends, Work lets running handlers finish, settles their messages and returns nil. A handler that fails once
// Drain is over, or with [ErrShutdown], spends no attempt. Work waits through outages. It returns an error if busq refuses
// to lock, or if a handler is still running Grace after Drain, whose message it then releases.
func (c *Client) Work(
	ctx context.Context, pattern string, options WorkOptions, handle func(context.Context, Message) error,
) error {
	if options.Concurrency < 0 || options.Count < 0 || options.Grace < 0 || options.Lease != 0 && options.Lease < time.Second {
		return &Error{
			Code: codeInvalidRequest, Detail: "concurrency, count and grace may not be negative, and a lease is at least 1s",
		}
	}
	options.Lease = cmp.Or(options.Lease, defaultWorkLease)
	options.Grace = cmp.Or(options.Grace, defaultGrace)
	handling, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(nil)
	ctx, beginDrain := context.WithCancelCause(ctx)
	defer beginDrain(nil)
	feeding, stopFeeding := context.WithCancel(ctx)
	w := &worker{
		client: c, options: options, handle: handle, feeding: feeding, handling: handling, beginDrain: beginDrain,
		slots: make(chan struct{}, cmp.Or(options.Concurrency, 1)), progressCalls: make(chan struct{}, maxProgressCalls),
		jobs: map[string]*job{},
	}
	w.deletes = deletes{client: c, report: w.report}

	holding, stopHolding := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	background.Go(func() { w.renewLeases(holding) })
	background.Go(func() { (&watcher{worker: w}).run(holding) })
	background.Go(func() {
		select {
		case <-ctx.Done():
			if sleep(holding, cmp.Or(options.Drain, defaultDrain)) == nil {
				abort(ErrShutdown)
			}
		case <-holding.Done():
		}
	})

	err := w.feed(ctx, pattern)
	if err != nil {
		beginDrain(err)
	} else if cause := context.Cause(ctx); errors.Is(cause, ErrStuck) {
		err = cause
	}
	stopFeeding()
	w.deletes.stop()
	if givenUp := w.awaitHandlers(); givenUp != nil {
		err = errors.Join(err, givenUp)
	}
	w.deletes.calls.Wait()
	stopHolding()
	background.Wait()
	return err
}

// awaitHandlers waits until every message is settled or given up. It returns an error if handlers outlasted both the drain
// and their grace.
func (w *worker) awaitHandlers() error {
	stopWaitingForDrain := context.AfterFunc(w.handling, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, j := range w.jobs {
			j.stop(ErrShutdown)
		}
	})
	defer stopWaitingForDrain()
	w.running.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.givenUpAtShutdown == 0 {
		return nil
	}
	return fmt.Errorf("%w, and gave up on %d handlers that did not end with their contexts", ErrShutdown, w.givenUpAtShutdown)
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
		answer, err := w.lock(ctx, pattern, LockOptions{Max: free, Lease: w.options.Lease, Key: key})
		// After a failure the next lock uses the same key, to fetch whatever that call may have locked.
		if err == nil {
			key = newKey()
		}
		for range free - len(answer.Messages) {
			<-w.slots
		}
		for _, message := range answer.Messages {
			w.running.Add(1)
			go w.process(w.newJob(&message, answer.clock), message)
		}
		started += len(answer.Messages)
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

func (w *worker) lock(ctx context.Context, pattern string, options LockOptions) (messageList, error) {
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
		return w.client.deleteAndLock(last, pattern, options, nil)
	}
	return answer, err
}

// process runs a job's handler, and settles its message.
func (w *worker) process(j *job, message Message) {
	defer func() { <-w.slots }()
	message.progress = j
	failure := w.run(j.ctx, message)
	j.noteReturn()
	if j.givenUp {
		// The work is done, and the receipt holds if nobody else has been given the message. Work may have returned.
		if failure == nil {
			_ = w.client.Delete(context.Background(), j.receipt)
		}
		return
	}
	defer w.running.Done()

	// Settling is tried even after a lapse, since a receipt holds until someone else has been given the message.
	if failure == nil {
		j.endProgress()
		w.deletes.add(finished{id: j.id, receipt: j.receipt})
		return
	}
	j.flushProgress()
	j.endProgress()
	w.reportOn(j.id, w.release(context.WithoutCancel(j.ctx), j, message, failure))
}

func (w *worker) reportOn(id string, err error) {
	if err != nil {
		w.report(fmt.Errorf("message %s: %w", id, err))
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
