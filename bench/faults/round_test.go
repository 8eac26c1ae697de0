package main

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/rest"
)

// withFeatures gets through every kind of feature lane in a round.
var withFeatures = load{lanes: lightLoad.lanes, features: 4, backlog: lightLoad.backlog, pace: lightLoad.pace}

func TestASeededRoundFindsNothing(t *testing.T) {
	t.Parallel()
	for name, simulated := range map[string]bool{"processes": processes, "simulated machines": simulated} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The default parent, so that the evidence of a failure outlives the test.
			found, err := prove(t.Context(), options{seed: 1, nodes: 3, simulated: simulated, span: 2 * time.Second, load: withFeatures}, t.Output())
			if err != nil {
				t.Fatal(err)
			}
			if sum(found.faults) != len(deck(simulated)) || found.pushed == 0 || found.ledger == 0 || len(found.features) != 8 {
				t.Errorf("the round did too little to prove anything: %+v", found)
			}
		})
	}
}

// The whole deck has its round above. These few faults keep the test short.
func TestARoundOfSwapsAndAnUpgradeFindsNothing(t *testing.T) {
	harness.ReleasedTest(t)
	r := layOut(t, 3, processes)
	r.must(r.startReleased())
	r.recover()
	run, random := r.newRun(), seeded(1)
	run.load = withFeatures // which would be refused before the upgrade
	for _, upgrading := range []bool{false, true} {
		r.must(run.round(r.ctx, func(ctx context.Context) error {
			for _, b := range deal(random, append(r.upgradeFaults(upgrading), kill, isolate), time.Second) {
				r.must(run.play(ctx, b))
			}
			return nil
		}))
		var status wire.Cluster
		if r.insist(rest.Get("/v1/cluster"), &status); (status.Format > 1) != upgrading {
			t.Fatalf("the format is %d", status.Format)
		}
	}
	r.must(run.round(r.ctx, justWork))
	if len(run.figures.features) == 0 {
		t.Error("no feature was used after the upgrade")
	}
	r.must(run.finish(r.ctx))
}

func TestAFailedRunNamesItsSeedAndKeepsItsFolder(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := prove(ctx, options{seed: 42, nodes: 3, parent: parent}, io.Discard)
	kept, _ := filepath.Glob(filepath.Join(parent, "*", "*", "n1.log"))
	if err == nil || !strings.Contains(err.Error(), "seed 42") || !strings.Contains(err.Error(), parent) || len(kept) != 1 {
		t.Errorf("the error is %v, and the logs kept are %v", err, kept)
	}
}

func TestTheSeedFixesTheFaults(t *testing.T) {
	describe := func(seed uint64) (text string) {
		for _, b := range deal(seeded(seed), deck(processes), time.Second) {
			for _, f := range b.faults {
				text += fmt.Sprintln(f.name, f.atLeader, f.seed, b.hold, b.rest)
			}
		}
		return text
	}
	if first := describe(1); first != describe(1) || first == describe(2) {
		t.Errorf("seed 1 dealt\n%s\nthen\n%s\nand seed 2\n%s", first, describe(1), describe(2))
	}
}
