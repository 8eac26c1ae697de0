package main

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
)

const (
	// parallelCalls is how many calls are under way at once where their order does not matter. They share commits.
	parallelCalls = 16
	// countInterval is how often the cluster is asked how far a long call has got.
	countInterval = time.Second
)

// A selection is the messages in one state, under a pattern or a subject.
type selection struct {
	client  *client.Client
	pattern string
	state   wire.State
}

func selectMessages(c *client.Client, pattern string, state wire.State) (selection, error) {
	if err := subject.CheckPattern(pattern); err != nil {
		return selection{}, fail(wire.CodeInvalidSubject, "%v", err)
	}
	return selection{c, pattern, state}, nil
}

// narrowed is a state as a filter on a list of queues, where all is none.
func narrowed(state wire.State) wire.State {
	if state == wire.StateAll {
		return ""
	}
	return state
}

func (s selection) count(ctx context.Context) (int64, error) {
	var counts wire.Counts
	if subject.IsLiteral(s.pattern) {
		queue, err := s.client.Queue(ctx, s.pattern)
		if counts = queue.Counts; err != nil {
			return 0, err
		}
	} else {
		page, err := s.client.Queues(ctx, s.pattern, client.Page{Max: 1})
		if counts = page.Totals.Counts; err != nil {
			return 0, err
		}
	}
	return map[wire.State]int64{
		wire.StateReady: counts.Ready, wire.StateLocked: counts.Locked, wire.StateDelayed: counts.Delayed, wire.StateDead: counts.Dead,
		wire.StateAll: counts.Ready + counts.Locked + counts.Delayed + counts.Dead,
	}[s.state], nil
}

// eachQueue visits, in order of name, the queues after a given one that hold such messages. It keeps one page of them.
func (s selection) eachQueue(ctx context.Context, after string, visit func(queue string) error) error {
	if subject.IsLiteral(s.pattern) {
		if s.pattern == after {
			return nil
		}
		return visit(s.pattern)
	}
	pages := everyPage()
	pages.after = after
	return pages.each(func(page client.Page) (int, *string, error) {
		answer, err := s.client.QueuesHolding(ctx, s.pattern, narrowed(s.state), page)
		for i := 0; i < len(answer.Queues) && err == nil; i++ {
			err = visit(answer.Queues[i].Subject)
		}
		return len(answer.Queues), answer.Next, err
	})
}

// empty calls act on several queues at once, under a progress bar, and adds up the messages that it reports.
func (s selection) empty(ctx context.Context, what string, act func(queue string) (int64, error)) (int64, error) {
	done, finish := s.watch(ctx, what, s)
	defer finish()
	// A failure starts no more calls, but lets those under way end, so that they are counted.
	calls, starting := errgroup.WithContext(ctx)
	calls.SetLimit(parallelCalls)
	listErr := s.eachQueue(starting, "", func(queue string) error {
		calls.Go(func() error {
			n, err := act(queue)
			done.Add(n)
			return err
		})
		return starting.Err()
	})
	if err := calls.Wait(); err != nil {
		return done.Load(), err
	}
	return done.Load(), listErr
}

// watch draws the progress of work on the selection. One call may take minutes and says nothing until it ends, so
// the bar also follows the change in the gauge's count. A token that may not count gets a bar with no end.
func (s selection) watch(ctx context.Context, what string, gauge selection) (done *atomic.Int64, finish func()) {
	if done = new(atomic.Int64); !isTerminal(os.Stderr) {
		return done, func() {}
	}
	total, err := s.count(ctx)
	if err != nil {
		total = -1
	}
	bar := newBar(what, total)
	start, startErr := gauge.count(ctx)
	ctx, stop := context.WithCancel(ctx)
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for pause(ctx, countInterval) {
			n := done.Load()
			if now, err := gauge.count(ctx); err == nil && startErr == nil {
				n = max(n, now-start, start-now)
			}
			_ = bar.Set64(n) // it fails past the total, which was only an estimate
		}
	})
	return done, func() {
		stop()
		drawing.Wait()
		_ = bar.Finish()
	}
}
