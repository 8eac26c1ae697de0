package workload

import (
	"context"
	"slices"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/check"
	"github.com/busq/busq/bench/harness/rest"
)

// smallLimit is the max_messages of one bound queue. A lane reaches it unless faults hold the lane up, and from then on
// every push is refused as a whole.
const smallLimit = 100

// copyQueues are the queue that is pushed to, and those that are bound to it.
var copyQueues = []string{"origin", "large", "small"}

// A copies lane pushes to a queue that two others are bound to, and reads all three.
type copies struct {
	check.Copies
	lane *Lane
}

func newCopies(l *Lane) (script, check.History) {
	f := &copies{lane: l, Copies: check.Copies{Origin: l.subject("origin")}}
	return f, &f.Copies
}

func (f *copies) race(ctx context.Context) error {
	for _, queue := range copyQueues[1:] {
		if err := f.lane.bind(ctx, queue, f.Origin); err != nil {
			return err
		}
	}
	if err := f.lane.setPolicy(ctx, "small", wire.Policy{MaxMessages: new(int64(smallLimit))}); err != nil {
		return err
	}
	return f.lane.race(ctx, 200*time.Millisecond, f.push, f.push, func(ctx context.Context, c *client) error {
		return c.readInto(ctx, &f.Reads, pick(c.random, copyQueues...), pick(c.random, copyQueues...))
	})
}

func (f *copies) push(ctx context.Context, c *client) error {
	names, request := c.batch("origin", 1+c.random.IntN(3), check.Text, check.Text, check.Bytes)
	call, err := c.call(ctx, c.sometimesKeyed(request), nil)
	record(f.lane, &f.Pushes, check.Push{Call: call, Names: names})
	if rest.Code(err) == wire.CodeQueueFull {
		return nil
	}
	return err
}

// finish reads each queue after each of the others.
func (f *copies) finish(ctx context.Context) error {
	return f.lane.retryingClient().readInto(ctx, &f.Reads, slices.Repeat(copyQueues, 2)...)
}
