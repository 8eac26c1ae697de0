package workload

import (
	"context"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/check"
	"github.com/busq/busq/bench/harness/rest"
)

// moveBacklog is more messages than one log entry moves, so that a fault can fall in the middle of a move.
const moveBacklog = 2 * wire.MaxBatch

// A moves lane pushes to one queue, and moves its messages to another.
type moves struct {
	check.Moves
	lane *Lane
}

func newMoves(l *Lane) (script, check.History) {
	m := &moves{lane: l, Moves: check.Moves{From: l.subject("from"), To: l.subject("to")}}
	return m, &m.Moves
}

func (m *moves) race(ctx context.Context) error {
	c := m.lane.newClient()
	for range moveBacklog / wire.MaxBatch {
		if err := m.push(ctx, c, wire.MaxBatch); err != nil {
			return err
		}
	}
	return m.lane.race(ctx, 600*time.Millisecond, m.move, m.move,
		func(ctx context.Context, c *client) error { return m.push(ctx, c, 1+c.random.IntN(20)) },
		func(ctx context.Context, c *client) error {
			return c.readInto(ctx, &m.Reads, pick(c.random, []string{"from", "to"}, []string{"to", "from"})...)
		})
}

// push always uses an idempotency key, so that each push is stored before the next begins.
func (m *moves) push(ctx context.Context, c *client, count int) error {
	names, request := c.batch("from", count, check.Text)
	var pushed wire.PushedBatch
	call, err := c.call(ctx, m.lane.keyed(request), &pushed)
	record(m.lane, &m.Pushes, check.Push{Call: call, Names: names, IDs: pushed.IDs})
	return err
}

func (m *moves) move(ctx context.Context, c *client) error {
	var moved wire.Moved
	call, err := c.call(ctx, c.sometimesKeyed(rest.Post(m.lane.path("from")+"/move?state=all&to="+m.To, nil)), &moved)
	if call.Outcome == check.Answered {
		record(m.lane, &m.Moves.Moves, check.Move{Span: call.Span, Count: int(moved.Moved)})
	}
	return err
}

func (m *moves) finish(ctx context.Context) error {
	return m.lane.retryingClient().readInto(ctx, &m.Reads, "from", "to", "from")
}
