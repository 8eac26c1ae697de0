package queue

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/busq/busq/log"
	"github.com/busq/busq/queue/state"
)

const (
	// tickPause follows each round of ticks, so that deadlines a millisecond
	// apart share one and a long sweep leaves room for calls.
	tickPause = 5 * time.Millisecond
	// maxSleep bounds how far cluster time can slew from a timer.
	maxSleep = 10 * time.Second
	// maxConcurrentTicks bounds the projects that tick in one entry.
	maxConcurrentTicks = 16
)

// An alarm wakes keepTime when a command sets a deadline before the one that it
// sleeps for.
type alarm struct {
	setFor atomic.Int64
	moved  chan struct{}
}

func newAlarm() *alarm { return &alarm{moved: make(chan struct{}, 1)} }

func (a *alarm) bringForward(due int64, rulesChanged bool) {
	if rulesChanged || due != 0 && due < a.setFor.Load() {
		signal(a.moved)
	}
}

// keepTime proposes a tick for each project whose deadline has come, for as long
// as this node leads. With no deadlines it proposes nothing.
func (s *Service) keepTime(ctx context.Context) {
	for ctx.Err() == nil {
		s.alarm.setFor.Store(math.MaxInt64)
		var deadlines map[string]int64
		s.node.View(func(stored log.Reader) { deadlines = s.machine.Deadlines(stored) })

		now, next := s.node.Now(), int64(math.MaxInt64)
		var ticks errgroup.Group
		ticks.SetLimit(maxConcurrentTicks)
		for project, due := range deadlines {
			if next = min(next, due); due <= now {
				ticks.Go(func() error {
					_, err := s.propose(ctx, Caller{Project: project}, &state.Tick{})
					return err
				})
			}
		}
		_ = ticks.Wait() // a tick that failed leaves its deadline for the next round
		s.alarm.setFor.Store(next)

		sleep, moved := time.Duration(min(next-now, maxSleep.Milliseconds()))*time.Millisecond, s.alarm.moved
		if next <= now {
			sleep, moved = tickPause, nil
		}
		select {
		case <-time.After(sleep):
		case <-moved:
		case <-ctx.Done():
		}
	}
}
