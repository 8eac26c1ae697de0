package main

import (
	"context"
	"errors"
	"testing"

	"github.com/busq/busq/bench/neighbours/heavy"
)

// A lone node is used, since three that are starved by other tests may well hold an election.
func TestARoundEndsWithHeavyLoads(t *testing.T) {
	r := layOut(t, 1, processes)
	r.recover()
	run := r.newFaultRun()
	run.load.neighbours = 2
	run.load.neighbourScale = 0.002
	run.nextNeighbour = len(heavy.Loads) - 1
	r.must(run.round(r.ctx, func(context.Context) error { return nil }))
	first := heavy.Loads[0].Name
	last := heavy.Loads[len(heavy.Loads)-1].Name
	if run.figures.neighbours[first] != 1 || run.figures.neighbours[last] != 1 {
		t.Errorf("the loads were %v, want %s and %s", run.figures.neighbours, last, first)
	}
}

func TestAnElectionAfterTheClusterHasSettledIsCaught(t *testing.T) {
	r := startThree(t, processes)
	term, err := r.settledTerm(r.ctx)
	r.must(err)
	r.inject(kill, r.leader())()
	r.must(r.awaitWhole(r.ctx))
	if err := r.wantTerm(r.ctx, term); !errors.Is(err, errElection) {
		t.Errorf("got %v", err)
	}
}
