package raft

import (
	"context"
	"sync"
	"time"
)

// A beacon wakes all who wait for something to change.
type beacon struct {
	mutex   sync.Mutex
	waiting chan struct{}
}

// next must be called before looking at what may change.
func (b *beacon) next() <-chan struct{} {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.waiting == nil {
		b.waiting = make(chan struct{})
	}
	return b.waiting
}

func (b *beacon) flash() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.waiting != nil {
		close(b.waiting)
		b.waiting = nil
	}
}

// nudge wakes the one goroutine that waits on a channel with room for one.
func nudge(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// pause reports whether the whole wait passed before ctx ended.
func pause(ctx context.Context, wait time.Duration) bool {
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}

// await waits for one of the library's futures, which may never be answered once
// it has shut down.
func await(ctx context.Context, future interface{ Error() error }) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
