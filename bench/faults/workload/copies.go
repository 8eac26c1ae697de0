package lanes

import (
	"context"
	"slices"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/internal/judge"
	"github.com/busq/busq/bench/harness/rest"
)

// smallLimit is reached before a lane ends, unless faults hold it up. From then on one queue refuses each whole push.
const smallLimit = 100

// copyQueues are the queue that is pushed to, and those that are bound to it.
var copyQueues = []string{"origin", "large", "small"}

type copies struct {
	judge.Copies
	lane *Lane
}

func newCopies(l *Lane) feature {
	return &copies{lane: l, Copies: judge.Copies{Origin: l.subject("origin")}}
}

func (f *copies) run(ctx context.Context) error {
	for _, queue := range copyQueues[1:] {
		if err := f.lane.setRule(ctx, "bindings", queue, wire.BindingSpec{From: []string{f.Origin}}); err != nil {
			return err
		}
	}
	if err := f.lane.setRule(ctx, "policies", "small", wire.Policy{MaxMessages: new(int64(smallLimit))}); err != nil {
		return err
	}
	return f.lane.race(ctx, 200*time.Millisecond, f.push, f.push, func(ctx context.Context, c *client) error {
		return c.readInto(ctx, &f.Reads, pick(c.random, copyQueues...), pick(c.random, copyQueues...))
	})
}

func (f *copies) push(ctx context.Context, c *client) error {
	names, request := c.batch("origin", 1+c.random.IntN(3), judge.Text, judge.Text, judge.Bytes)
	call, err := c.call(ctx, c.sometimesKeyed(request), nil)
	record(f.lane, &f.Pushes, judge.Push{Call: call, Names: names})
	if rest.Code(err) == wire.CodeQueueFull {
		return nil
	}
	return err
}

// finish reads each queue after each of the others.
func (f *copies) finish(ctx context.Context) error {
	return f.lane.insistentClient().readInto(ctx, &f.Reads, slices.Repeat(copyQueues, 2)...)
}
