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
// behind it. So its worker puts it off.
const (
	firstPutOffAttempt = 3
	firstPutOff        = time.Second
	maxPutOff          = time.Minute
	// policiesLife is how long a worker goes by the policies that it has read.
	policiesLife = 5 * time.Second
)

// release gives back a message whose handler failed.
func (w *worker) release(ctx context.Context, message Message, failure error) error {
	_, dead := errors.AsType[deadError](failure)
	options := ReleaseOptions{Reason: clip(failure.Error()), Dead: dead}
	switch {
	case dead:
	case errors.Is(failure, ErrShutdown), errors.Is(context.Cause(w.handling), ErrShutdown):
		options.Delay, options.Uncounted = new(time.Duration(0)), true
	case message.Attempts >= firstPutOffAttempt:
		const enoughDoublings = 6
		delay := min(firstPutOff<<min(message.Attempts-firstPutOffAttempt, enoughDoublings), maxPutOff)
		switch governed, known := w.policies.setDelay(ctx, w.client, message.Subject); {
		case !known:
			return w.releaseLater(ctx, message, options, delay)
		case !governed:
			options.Delay = &delay
		}
	}
	return w.client.Release(ctx, options, message.Receipt)
}

// releaseLater is for a worker that cannot read the policies, as a device's cannot. A release with a delay could cut
// a policy's short, so it keeps the lock for that long, and then leaves the rest to the policy.
func (w *worker) releaseLater(ctx context.Context, message Message, options ReleaseOptions, delay time.Duration) error {
	if _, err := w.client.Extend(ctx, min(delay+w.options.Lease, wire.MaxLease), message.Receipt); err != nil {
		return err
	}
	w.running.Go(func() {
		_ = sleep(w.feeding, delay) // a worker that stops keeps nothing
		w.reportOn(message, w.client.Release(ctx, options, message.Receipt))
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

// setDelay reports whether a policy sets a queue's retry delay, even to zero.
func (p *policies) setDelay(ctx context.Context, c *Client, queue string) (set, known bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.readAt) > policiesLife && !errors.Is(p.err, ErrForbidden) {
		p.list, p.err = c.Policies(ctx)
		p.readAt = time.Now()
	}
	return slices.ContainsFunc(p.list, func(policy wire.Policy) bool {
		return policy.RetryDelay != nil && subject.Matches(policy.Pattern, queue)
	}), p.err == nil
}
