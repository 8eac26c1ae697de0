package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/busq/busq/bench/faults/history"
	"github.com/busq/busq/bench/faults/internal/lanes"
	"github.com/busq/busq/bench/faults/workload"
	"github.com/busq/busq/bench/internal/heavy"
)

// A search that gives up proves nothing either way. A run counts such histories, and fails if they are not rare.
const historiesPerUndecided = 1000

// A load is how hard the clients work.
type load struct {
	lanes int // at once
	// features is how many lanes on the features of format 2 run beside those.
	features int
	backlog  int // of the ledger, in messages
	pace     time.Duration
	// neighbours is how many heavy loads end each round, and neighbourScale their size.
	neighbours     int
	neighbourScale float64
}

// A run is a cluster, its clients and what has been found so far.
type run struct {
	*cluster
	folder  string // of the evidence
	journal io.Writer
	load    load
	target  workload.Target
	ledger  workload.Ledger
	clients *rand.Rand
	figures figures
	// nextNeighbour counts through the heavy loads, from where the seed says.
	nextNeighbour int
	// nextFeature counts through the kinds of feature lane.
	nextFeature int
	// planted is for a run with a known bug, whose histories are often too tangled to decide.
	planted bool
}

// newRun prepares clients for a cluster. They call the spare node too, whether it is a member or not.
func newRun(c *cluster, folder string, journal io.Writer, l load, seed uint64) *run {
	target := workload.Target{API: c.api, URLs: urls(c.nodes)}
	return &run{
		cluster: c, folder: folder, journal: journal, load: l, target: target,
		ledger:  workload.Ledger{Target: target, Backlog: l.backlog, Pace: l.pace},
		clients: seeded(^seed),
		figures: figures{faults: map[string]int{}, neighbours: map[string]int{}, features: map[string]int{}, calls: map[history.Verb]int{}},

		nextNeighbour: int(seed % uint64(len(heavy.Loads))),
	}
}

// note writes a line of the journal, with the clock of the nodes' logs and that of the histories.
func (r *run) note(format string, arguments ...any) {
	fmt.Fprintf(r.journal, "%s %10.3fs %s\n", time.Now().Format("15:04:05.000"), workload.Now().Seconds(), fmt.Sprintf(format, arguments...))
}

// round keeps the clients busy while injectFaults runs, the cluster recovers and heavy loads follow, and judges all that was
// seen. It keeps nothing but counts, so memory and the time to judge do not grow with the length of a run.
func (r *run) round(ctx context.Context, injectFaults func(context.Context) error) error {
	r.figures.rounds++
	lanes, features, err := r.underLoad(ctx, func(ctx context.Context) error {
		if err := injectFaults(ctx); err != nil {
			return err
		}
		healed := time.Now()
		err := r.awaitWhole(ctx)
		r.figures.slowestRecovery = max(r.figures.slowestRecovery, time.Since(healed))
		if err != nil {
			return err
		}
		return r.runNeighbours(ctx)
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, recoveryTimeout)
	defer cancel()
	for _, lane := range lanes {
		if err := lane.Finish(ctx); err != nil {
			return err
		}
	}
	for _, lane := range lanes {
		if err := r.judge(lane); err != nil {
			return err
		}
	}
	ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), recoveryTimeout)
	defer cancel()
	for _, lane := range features {
		if err := lane.Finish(ctx); err != nil {
			return err
		}
		if err := r.judgeFeature(lane); err != nil {
			return err
		}
	}
	if err := errors.Join(r.ledger.Audit(ctx), r.verify(ctx), r.supervise()); err != nil {
		return err
	}
	for _, n := range r.nodes {
		n.mayExit = false
	}
	return nil
}

// underLoad runs the clients for as long as work takes. A client that gets an impossible answer ends the work.
func (r *run) underLoad(ctx context.Context, work func(context.Context) error) ([]*workload.Lane, []*lanes.Lane, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	busy, stop := context.WithCancel(ctx)
	var clients sync.WaitGroup
	clients.Go(func() {
		if err := r.ledger.Run(busy); err != nil {
			fail(err)
		}
	})
	var features []*lanes.Lane
	if r.upgraded() {
		seed := r.clients.Uint64()
		clients.Go(func() { features = r.workFeatures(busy, seed, fail) })
	}
	var mu sync.Mutex
	var lanes []*workload.Lane
	for range r.load.lanes {
		random := seeded(r.clients.Uint64())
		clients.Go(func() {
			for busy.Err() == nil {
				mu.Lock()
				lane := workload.NewLane(r.target, fmt.Sprintf("round%d.lane%d", r.figures.rounds, len(lanes)))
				lanes = append(lanes, lane)
				mu.Unlock()
				if err := lane.Run(busy, random); err != nil {
					fail(err)
				}
			}
		})
	}
	err := work(ctx)
	stop()
	clients.Wait()
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return lanes, features, err
}

func (r *run) judge(lane *workload.Lane) error {
	r.allowForClockSteps(lane.Calls)
	order := r.tolerateUndecided(lane.Name, history.Linearize(lane.Calls))
	if err := errors.Join(history.Conserve(lane.Calls), order); err != nil {
		return errors.Join(fmt.Errorf("%s: %w", lane.Name, err), r.keep(lane))
	}
	r.figures.count(lane.Calls)
	return nil
}

// tolerateUndecided counts a search that gave up, and passes on any other verdict.
func (r *run) tolerateUndecided(lane string, verdict error) error {
	if errors.Is(verdict, history.ErrUndecided) && (r.planted || r.figures.undecided <= r.figures.histories/historiesPerUndecided) {
		r.figures.undecided++
		r.note("%s: %v", lane, verdict)
		return nil
	}
	return verdict
}

// keep writes a lane's calls as JSON, and as a page that shows where putting them in order broke down.
func (r *run) keep(lane *workload.Lane) error {
	page, err := os.Create(filepath.Join(r.folder, lane.Name+".html"))
	if err != nil {
		return err
	}
	return errors.Join(r.keepJSON(lane.Name, lane.Calls), history.Draw(lane.Calls, page), page.Close())
}

func (r *run) keepJSON(lane string, evidence any) error {
	text, err := json.Marshal(evidence, jsontext.Multiline(true), json.OmitZeroStructFields(true), jsonv1.FormatDurationAsNano(true))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.folder, lane+".json"), text, 0o600)
}

// finish checks the messages that are still in the ledger.
func (r *run) finish(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, recoveryTimeout)
	defer cancel()
	err := r.ledger.Drain(ctx)
	r.figures.ledger = r.ledger.Checked
	return err
}
