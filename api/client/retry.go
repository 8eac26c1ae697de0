package client

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
)

// Where no policy sets a retry delay, a message that keeps failing would come back at once for ever, ahead of all
// behind it. So the worker delays such a message itself.
const (
	firstDelayedAttempt = 3
	firstRetryDelay     = time.Second
	maxRetryDelay       = time.Minute
	// policyCacheLife is how long a worker uses the policies that it has read.
	policyCacheLife = 5 * time.Second
)

// release gives back a message whose handler failed.
func (w *worker) release(ctx context.Context, j *job, message Message, failure error) error {
	if refusal, ok := errors.AsType[*Error](failure); ok && message.ReplyTo != "" && refusal.unsendableTo == message.ReplyTo {
		// The job is done, and another run would only make the same answer.
		return errors.Join(failure, w.client.Reject(ctx, message.ReplyTo, failure))
	}
	_, dead := errors.AsType[deadError](failure)
	options := ReleaseOptions{Reason: clip(reasonFor(failure)), Dead: dead}
	postponement, postponed := errors.AsType[postponedError](failure)
	switch {
	case dead, errors.Is(j.stopCause, ErrCancelled):
	case errors.Is(j.stopCause, ErrMaxRun), j.endsWithin(0):
		// The cluster ends the attempt by itself, with the true reason.
		return ErrMaxRun
	case postponed:
		options.Delay = &postponement.delay
		options.Uncounted = true
	case errors.Is(failure, ErrShutdown), errors.Is(context.Cause(w.handling), ErrShutdown):
		options.Delay = new(time.Duration(0))
		options.Uncounted = true
	case message.Attempts >= firstDelayedAttempt && message.RetryDelay == nil:
		const enoughDoublings = 6
		delay := min(firstRetryDelay<<min(message.Attempts-firstDelayedAttempt, enoughDoublings), maxRetryDelay)
		governed, known := w.policies.setsRetryDelay(ctx, w.client, message.Subject)
		switch {
		case !known:
			if !j.runUntil.IsZero() {
				// A lock that was kept until run_until would end with max_run's reason, not the handler's.
				delay = max(0, min(delay, time.Until(j.runUntil)-dateResolution))
			}
			return w.releaseLater(ctx, message, options, delay)
		case !governed:
			options.Delay = &delay
		}
	}
	return w.client.Release(ctx, options, message.Receipt)
}

// releaseLater delays a message for a worker that may not read the policies, such as a device. A release with a delay
// could shorten a policy's own delay. So the worker keeps the lock for the delay, and then releases without one.
func (w *worker) releaseLater(ctx context.Context, message Message, options ReleaseOptions, delay time.Duration) error {
	if _, err := w.client.Extend(ctx, min(delay+w.options.Lease, wire.MaxLease), message.Receipt); err != nil {
		return err
	}
	w.running.Go(func() {
		_ = sleep(w.feeding, delay) // a worker that stops releases the message at once
		w.reportOn(message.ID, w.client.Release(ctx, options, message.Receipt))
	})
	return nil
}

// policies is a worker's copy of its project's policies.
type policies struct {
	mu     sync.Mutex
	list   []wire.Policy
	err    error
	readAt time.Time
}

// setsRetryDelay reports whether a policy sets a queue's retry delay, even to zero. known is false if the policies could
// not be read.
func (p *policies) setsRetryDelay(ctx context.Context, c *Client, queue string) (set, known bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.readAt) > policyCacheLife && !errors.Is(p.err, ErrForbidden) {
		p.list, p.err = c.Policies(ctx)
		p.readAt = time.Now()
	}
	return slices.ContainsFunc(p.list, func(policy wire.Policy) bool {
		return policy.RetryDelay != nil && subject.Matches(policy.Pattern, queue)
	}), p.err == nil
}
