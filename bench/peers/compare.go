package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/load"
)

const (
	defaultRounds = 3
	// warmUpShare is the warm-up's length, as a divisor of the run's.
	warmUpShare = 5
	// pacedFactor lengthens a run at a fixed rate, which has few samples for its tail.
	pacedFactor = 2
	// setUpTimeout bounds starting a system, and making or removing a queue.
	setUpTimeout = 3 * time.Minute
	// faultPatience allows for Erlang, which takes over a minute to give up on a silent node.
	faultPatience = 2 * time.Minute
	// steadyPushes are acknowledged before a fault, and again after it before the run ends.
	steadyPushes = 100
)

// compare measures all that was chosen, and writes the report even if some runs failed.
func compare(ctx context.Context, s settings) error {
	startedAt := time.Now()
	folder, err := os.MkdirTemp(s.data, "busq-peers-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	systems := map[string]system{}
	var starting errgroup.Group
	for _, c := range s.systems {
		if systems[c.name] != nil || !slices.ContainsFunc(s.rows, func(r row) bool { return r.suits(c.name) }) {
			continue
		}
		own, err := os.MkdirTemp(folder, c.name)
		if err != nil {
			return err
		}
		if systems[c.name], err = c.layOut(s, own); err != nil {
			return fmt.Errorf("%s: %w", c.title, err)
		}
		defer systems[c.name].stop()
	}
	for name, system := range systems {
		log.Printf("starting %s", name)
		starting.Go(func() error { return bounded(ctx, system.start) })
	}
	if err := starting.Wait(); err != nil {
		return err
	}

	record := newRecord(s, systems)
	awaitQuiet(ctx)
	if record.Sync, err = timeSyncs(folder); err != nil {
		return err
	}
	for round := range cmp.Or(s.rounds, defaultRounds) {
		for _, r := range s.rows {
			if round > 0 && r.once && s.rounds == 0 {
				continue
			}
			if s.limit > 0 && time.Since(startedAt) > s.limit {
				log.Printf("round %d  %-14s left out: past -limit", round+1, r.name)
				continue
			}
			for i := range s.systems {
				if name := s.systems[(i+round)%len(s.systems)].name; r.suits(name) && ctx.Err() == nil {
					result, err := runRow(ctx, systems[name], r, s.duration)
					record.add(round, r, name, result, err)
				}
			}
		}
	}
	return errors.Join(record.write(s), record.failures(), ctx.Err())
}

func bounded(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, setUpTimeout)
	defer cancel()
	return step(ctx)
}

func runRow(ctx context.Context, system system, r row, duration time.Duration) (load.Result, error) {
	var opened *session
	err := bounded(ctx, func(ctx context.Context) (err error) {
		opened, err = system.open(ctx, r)
		return err
	})
	if err != nil {
		return load.Result{}, err
	}
	config := load.Config{Load: r.load, Queue: opened.queue, Bus: opened.bus, WarmUp: duration / warmUpShare, Duration: duration}
	if r.load.Rate > 0 {
		config.Duration *= pacedFactor
	}
	if r.fault != nil {
		config.WarmUp, config.Duration, config.Patience = 0, 0, faultPatience
		config.Disturb = func(ctx context.Context, acknowledged func() int64) error {
			if err := awaitPushes(ctx, acknowledged); err != nil {
				return err
			}
			r.fault(opened.leader)
			return awaitPushes(ctx, acknowledged)
		}
	}
	awaitQuiet(ctx)
	result, err := load.Run(ctx, config)
	if r.fault != nil {
		opened.leader.Kill()
		err = errors.Join(err, bounded(ctx, system.start))
	}
	return result, errors.Join(err, bounded(ctx, opened.close))
}

func awaitPushes(ctx context.Context, acknowledged func() int64) error {
	enough := acknowledged() + steadyPushes
	return harness.Await(ctx, func() error {
		if acknowledged() < enough {
			return errors.New("pushes are not being acknowledged")
		}
		return nil
	})
}
