package client

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// maxDeleteDelay is how long a finished message waits for a lock to carry its delete.
const maxDeleteDelay = 50 * time.Millisecond

// deletes finishes a worker's messages without making the worker wait. A delete travels with the worker's next lock, in one
// commit, if that lock is about to be sent; otherwise it goes at once by itself.
type deletes struct {
	client *Client
	report func(error)
	calls  sync.WaitGroup

	mu      sync.Mutex
	waiting []finished
	timer   *time.Timer
	// polling is set while the worker's lock is a long-poll, and once the worker has stopped locking.
	polling bool
}

// finished is a message whose handler has succeeded.
type finished struct{ id, receipt string }

func receiptsOf(messages []finished) (receipts []string) {
	for _, m := range messages {
		receipts = append(receipts, m.receipt)
	}
	return receipts
}

func (d *deletes) add(message finished) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.polling || len(d.waiting) == MaxBatch {
		d.send([]finished{message})
		return
	}
	d.waiting = append(d.waiting, message)
	if len(d.waiting) == 1 {
		d.timer = time.AfterFunc(maxDeleteDelay, func() {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.send(d.drain())
		})
	}
}

// drain returns the waiting deletes, and empties the list. The caller holds mu.
func (d *deletes) drain() (messages []finished) {
	messages = d.waiting
	d.waiting = nil
	if messages != nil {
		d.timer.Stop()
	}
	return messages
}

// take returns the deletes that the next lock will carry. If there are none, that lock is a long-poll.
func (d *deletes) take() []finished {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.polling = len(d.waiting) == 0
	return d.drain()
}

// locked takes the outcome of the lock that carried some deletes. If the lock failed, they go by themselves.
func (d *deletes) locked(carried []finished, failed []string, err error) {
	d.reportLost(carried, failed)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.polling = false
	if err != nil {
		d.send(carried)
	}
}

// stop makes every later delete a call of its own.
func (d *deletes) stop() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.polling = true
	d.send(d.drain())
}

func (d *deletes) send(messages []finished) {
	if len(messages) == 0 {
		return
	}
	d.calls.Go(func() {
		err := d.client.Delete(context.Background(), receiptsOf(messages)...)
		if failed := failedReceipts(err); err == nil || len(failed) > 0 {
			d.reportLost(messages, failed)
			return
		}
		for _, m := range messages {
			d.report(fmt.Errorf("message %s: %w", m.id, err))
		}
	})
}

func (d *deletes) reportLost(messages []finished, failed []string) {
	for _, m := range messages {
		if slices.Contains(failed, m.receipt) {
			d.report(fmt.Errorf("message %s: %w", m.id, locksLost([]string{m.receipt}, 1)))
		}
	}
}
