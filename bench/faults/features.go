package main

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/busq/busq/bench/faults/internal/judge"
	"github.com/busq/busq/bench/faults/internal/lanes"
)

// workFeatures runs one feature lane after another, several at once, until ctx ends.
func (r *run) workFeatures(ctx context.Context, seed uint64, fail func(error)) (all []*lanes.Lane) {
	random := seeded(seed)
	var mu sync.Mutex
	var clients sync.WaitGroup
	for range r.load.features {
		clients.Go(func() {
			for ctx.Err() == nil {
				mu.Lock()
				lane := lanes.New(r.target, fmt.Sprintf("round%d.feature%d", r.figures.rounds, len(all)), r.nextFeature, seeded(random.Uint64()))
				all, r.nextFeature = append(all, lane), r.nextFeature+1
				mu.Unlock()
				if err := lane.Run(ctx); err != nil {
					fail(err)
				}
			}
		})
	}
	clients.Wait()
	return all
}

func (r *run) judgeFeature(lane *lanes.Lane) error {
	var clockSteps []judge.Span
	for _, l := range r.clockSteps {
		clockSteps = append(clockSteps, judge.Span{Start: l.from, End: l.to})
	}
	if err := r.tolerateUndecided(lane.Name, lane.History().Judge(clockSteps)); err != nil {
		return errors.Join(fmt.Errorf("%s (%s): %w", lane.Name, lane.Kind, err), r.keepJSON(lane.Name, lane.History()))
	}
	r.figures.features[lane.Kind]++
	return nil
}
