package workload

import (
	"context"
	"time"

	"github.com/busq/busq/bench/faults/check"
	"github.com/busq/busq/bench/harness/rest"
)

// A replacements lane pushes with replace to two subjects, and reads a queue that is bound to both.
type replacements struct {
	check.Replacements
	lane *Lane
}

func newReplacements(l *Lane) (script, check.History) {
	r := &replacements{lane: l, Replacements: check.Replacements{ByOrigin: l.target.Upgraded, Pushes: map[string][]check.Push{}}}
	return r, &r.Replacements
}

func (r *replacements) race(ctx context.Context) error {
	if err := r.lane.bind(ctx, "copy", r.lane.subject("x"), r.lane.subject("y")); err != nil {
		return err
	}
	return r.lane.race(ctx, 200*time.Millisecond, r.writer("x"), r.writer("y"), r.read)
}

func (r *replacements) finish(ctx context.Context) error { return r.read(ctx, r.lane.retryingClient()) }

func (r *replacements) read(ctx context.Context, c *client) error {
	return c.readInto(ctx, &r.Reads, "copy")
}

// writer always uses an idempotency key, so that each push is stored before the next begins.
func (r *replacements) writer(queue string) step {
	origin := r.lane.subject(queue)
	return func(ctx context.Context, c *client) error {
		name := r.lane.unique(check.Text)
		call, err := c.call(ctx, r.lane.keyed(rest.Post(r.lane.path(queue)+"/messages?entity=e&if_waiting=replace", name)), nil)
		r.lane.mu.Lock()
		defer r.lane.mu.Unlock()
		r.Pushes[origin] = append(r.Pushes[origin], check.Push{Call: call, Names: []string{name}})
		return err
	}
}
