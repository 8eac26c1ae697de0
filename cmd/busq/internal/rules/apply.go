package rules

import (
	"context"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/cmd/busq/internal/bulk"
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/progress"
	"github.com/busq/busq/cmd/busq/internal/words"
)

// Apply makes the changes that Plan returned. It makes those of one kind several at once, and finishes them before it
// starts on the next kind.
func Apply(ctx context.Context, c *client.Client, changes []Change) error {
	bar := progress.Items("applying", int64(len(changes)))
	defer bar.Finish()
	var made atomic.Int64
	for _, stage := range stages(changes) {
		err := applyStage(ctx, c, stage, func() {
			made.Add(1)
			bar.Add(1)
		})
		if err == nil {
			continue
		}
		remedy := "repeat the command"
		if failure.ExitStatus(err) == failure.ExitUsage {
			remedy = "correct the file and repeat the command"
		}
		return failure.Unfinished(err, fmt.Sprintf("Made %d of %s", made.Load(), words.Count(len(changes), "change")), remedy)
	}
	return nil
}

// stages splits the changes wherever their kind changes, and where the pruning begins.
func stages(changes []Change) (split [][]Change) {
	for i, change := range changes {
		if i == 0 || change.kind != changes[i-1].kind || change.Prunes() != changes[i-1].Prunes() {
			split = append(split, nil)
		}
		last := len(split) - 1
		split[last] = append(split[last], change)
	}
	return split
}

func applyStage(ctx context.Context, c *client.Client, stage []Change, count func()) error {
	if prepare := stage[0].kind.prepare; prepare != nil {
		if err := prepare(ctx, c, stage); err != nil {
			return err
		}
	}
	// After a failure no more calls start, but those under way may end, so that they are counted.
	calls, starting := errgroup.WithContext(ctx)
	calls.SetLimit(bulk.ParallelCalls)
	for _, change := range stage {
		calls.Go(func() error {
			if starting.Err() != nil {
				return starting.Err()
			}
			if err := change.apply(ctx, c); err != nil {
				return fmt.Errorf("%v: %w", change, err)
			}
			count()
			return nil
		})
	}
	return calls.Wait()
}

func (c Change) apply(ctx context.Context, cluster *client.Client) error {
	if c.Action == actionDelete {
		return c.kind.delete(cluster, ctx, c.Name)
	}
	return c.rule.set(ctx, cluster)
}
