package queue

import (
	"context"
	"hash/maphash"
)

// A cost says whether a reading looks a few records up, or may go through many.
type cost bool

const (
	lookup   cost = false
	scanning cost = true
)

// scanTurns lets a project scan on one core at a time, so that the log keeps the others. Projects share turns by hash.
type scanTurns struct {
	seed      maphash.Seed
	byProject [64]chan struct{}
}

func newScanTurns() *scanTurns {
	turns := &scanTurns{seed: maphash.MakeSeed()}
	for i := range turns.byProject {
		turns.byProject[i] = make(chan struct{}, 1)
	}
	return turns
}

func (t *scanTurns) of(project string) chan struct{} {
	return t.byProject[maphash.String(t.seed, project)%uint64(len(t.byProject))]
}

// inTurn runs a lookup at once, and a scan when it is the project's turn.
func (s *Service) inTurn(ctx context.Context, project string, cost cost, read func()) error {
	if cost == scanning {
		turn := s.scanTurns.of(project)
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	read()
	return nil
}
