// Package bulk carries out the commands that make many calls: those that store a file, write messages out, or change
// every queue under a pattern.
//
// Memory does not grow with the number of messages. An operation that is cut short loses no message, and its error says
// how far it got and how to finish it.
package bulk

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/progress"
	"github.com/busq/busq/cmd/busq/internal/words"
)

const (
	// ParallelCalls is how many calls are under way at once where their order does not matter. They share commits.
	ParallelCalls = 16
	// countInterval is how often the cluster is asked how far a long call has got.
	countInterval = time.Second
)

// A Selection is the messages in one state, in all the queues under a pattern.
type Selection struct {
	client  *client.Client
	pattern string
	state   wire.State
}

// Select checks the pattern, which may be one queue's subject, and returns the selection.
func Select(c *client.Client, pattern string, state wire.State) (Selection, error) {
	if err := subject.CheckPattern(pattern); err != nil {
		return Selection{}, failure.New(wire.CodeInvalidSubject, "%v", err)
	}
	return Selection{client: c, pattern: pattern, state: state}, nil
}

// wholeQueue selects all the messages of one queue.
func (s Selection) wholeQueue(queue string) Selection {
	return Selection{client: s.client, pattern: queue, state: wire.StateAll}
}

// StateFilter converts a state into the filter of a list of queues, which is empty for all states.
func StateFilter(state wire.State) wire.State {
	if state == wire.StateAll {
		return ""
	}
	return state
}

// Count returns how many messages the selection holds now.
func (s Selection) Count(ctx context.Context) (int64, error) {
	counts, err := s.counts(ctx)
	switch s.state {
	case wire.StateReady:
		return counts.Ready, err
	case wire.StateLocked:
		return counts.Locked, err
	case wire.StateDelayed:
		return counts.Delayed, err
	case wire.StateDead:
		return counts.Dead, err
	}
	return counts.Ready + counts.Locked + counts.Delayed + counts.Dead, err
}

func (s Selection) counts(ctx context.Context) (wire.Counts, error) {
	if subject.IsLiteral(s.pattern) {
		queue, err := s.client.Queue(ctx, s.pattern)
		return queue.Counts, err
	}
	page, err := s.client.Queues(ctx, s.pattern, client.Page{Max: 1})
	return page.Totals.Counts, err
}

// eachQueue visits the queues that hold selected messages, in the order of their names, starting after the given name.
func (s Selection) eachQueue(ctx context.Context, after string, visit func(queue string) error) error {
	if subject.IsLiteral(s.pattern) {
		if s.pattern == after {
			return nil
		}
		return visit(s.pattern)
	}
	for {
		page, err := s.client.QueuesHolding(ctx, s.pattern, StateFilter(s.state), client.Page{After: after, Max: client.MaxBatch})
		if err != nil {
			return err
		}
		for _, queue := range page.Queues {
			if err := visit(queue.Subject); err != nil {
				return err
			}
		}
		if page.Next == nil {
			return nil
		}
		after = *page.Next
	}
}

// ChangeQueues calls change for each queue, several at once, under a progress bar. It returns the sum of the counts of
// messages that change returns.
func (s Selection) ChangeQueues(ctx context.Context, label string, change func(queue string) (int64, error)) (int64, error) {
	done, finish := s.showProgress(ctx, label, s)
	defer finish()
	// After a failure no more calls start, but those under way may end, so that they are counted.
	calls, starting := errgroup.WithContext(ctx)
	calls.SetLimit(ParallelCalls)
	listErr := s.eachQueue(starting, "", func(queue string) error {
		calls.Go(func() error {
			n, err := change(queue)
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

// showProgress draws a bar for work on the selection, which the caller counts in done. One call may take minutes and
// reports nothing until it ends, so the bar also follows the change in the gauge's count.
func (s Selection) showProgress(ctx context.Context, label string, gauge Selection) (done *atomic.Int64, finish func()) {
	done = new(atomic.Int64)
	if !progress.Visible() {
		return done, func() {}
	}
	total, err := s.Count(ctx)
	if err != nil {
		total = progress.Unknown
	}
	bar := progress.Items(label, total)
	start, startErr := gauge.Count(ctx)
	stop := every(ctx, countInterval, func(ctx context.Context) {
		n := done.Load()
		if now, err := gauge.Count(ctx); err == nil && startErr == nil {
			n = max(n, now-start, start-now)
		}
		bar.Set(n)
	})
	return done, func() {
		stop()
		bar.Finish()
	}
}

// every calls a function at an interval, in the background. Stop ends that, and waits for a call that is under way.
func every(ctx context.Context, interval time.Duration, call func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			select {
			case <-time.After(interval):
				call(ctx)
			case <-ctx.Done():
				return
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// Unfinished adds to the error of a purge, a redrive or a move how many messages it changed, and how to finish it.
func Unfinished(err error, verb string, done int64, remedy string) error {
	summary := verb + " " + words.Count(done, "message")
	switch status := failure.ExitStatus(err); {
	case status == failure.ExitInterrupted, status == failure.ExitUnknown:
		// The last call may have done work that it could not report.
		return failure.Unfinished(err, summary+", and perhaps more", remedy)
	case done > 0:
		return failure.Unfinished(err, summary, remedy)
	}
	return err
}
