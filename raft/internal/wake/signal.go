// Package wake has the ways in which a node's goroutines wait for each other.
package wake

import (
	"context"
	"sync"
	"time"
)

// A Signal wakes all who wait for something to change.
type Signal struct {
	mutex   sync.Mutex
	waiting chan struct{}
}

// Next must be called before looking at what may change.
func (s *Signal) Next() <-chan struct{} {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.waiting == nil {
		s.waiting = make(chan struct{})
	}
	return s.waiting
}

func (s *Signal) Broadcast() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.waiting != nil {
		close(s.waiting)
		s.waiting = nil
	}
}

// Notify wakes the one goroutine that waits on a channel with room for one.
func Notify(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Sleep reports whether the whole wait passed before ctx ended.
func Sleep(ctx context.Context, wait time.Duration) bool {
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}
