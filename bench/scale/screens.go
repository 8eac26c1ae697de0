package main

import (
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/rest"
	"github.com/busq/busq/bench/harness/runner"
	"github.com/busq/busq/bench/load"
)

const (
	// retainedMark occurs once in each retained value that a stream starts with.
	retainedMark = `"retained":true`
	// screensTimeout ends the scenario if a screen never gets all of its values.
	screensTimeout = 5 * time.Minute
)

// A screenWall is many event streams that open together on the same retained values.
type screenWall struct {
	api    *rest.Client
	url    string
	values int

	// opening and filling count the screens that have yet to open their stream, and to get their last value.
	opening, filling sync.WaitGroup
	refused          atomic.Int64
}

// manyScreens opens streams on one follower all at once, as when the power comes back in a plant.
func manyScreens(ctx context.Context, t *trial) error {
	screens := t.scaled(2000)
	values := t.scaled(9000)
	t.title = fmt.Sprintf("%s screens open together on %s retained values", runner.Commas(screens), runner.Commas(values))
	if _, err := t.client.SetPolicy(ctx, wire.Policy{Pattern: "plant.*", Retain: new(true)}); err != nil {
		return err
	}
	readings := messageRange{end: values, bytes: load.MinSize, subject: into("plant.sensors"), options: overEntities(values)}
	if err := t.fill(ctx, 1, readings); err != nil {
		return err
	}
	leader, err := t.cluster.Leader(ctx)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, screensTimeout)
	defer cancel()
	wall := &screenWall{api: t.api, url: t.cluster.Others(leader)[0].URL, values: int(values)}
	wall.opening.Add(int(screens))
	wall.filling.Add(int(screens))
	streams, ctx := errgroup.WithContext(ctx)
	startedAt := time.Now()
	for range screens {
		streams.Go(func() error { return wall.watch(ctx) })
	}
	wall.opening.Wait()
	opened := time.Since(startedAt)
	wall.filling.Wait()
	filled := time.Since(startedAt)
	if err := streams.Wait(); err != nil {
		return err
	}
	t.reportTime("every stream is open", opened)
	t.reportTime("every screen has all the values", filled)
	t.report("streams that were refused, and opened again", runner.Commas(wall.refused.Load()))
	return t.reportMemory()
}

// watch is one screen. Once it has all the values, it keeps its stream open until the other screens have them too.
func (w *screenWall) watch(ctx context.Context) error {
	opened := sync.OnceFunc(w.opening.Done)
	filled := sync.OnceFunc(w.filling.Done)
	defer opened()
	defer filled()
	read := func(stream io.Reader) error {
		opened()
		count, err := rest.CountMarks(stream, retainedMark, w.values)
		if err != nil {
			return err
		}
		if count != w.values {
			return fmt.Errorf("a screen got %d of %d values", count, w.values)
		}
		filled()
		w.filling.Wait()
		return nil
	}
	for {
		err := w.api.Do(ctx, w.url, rest.Get("/v1/bus/plant.*?retained=true"), rest.BodyReader(read))
		if !rest.NotApplied(err) {
			return err
		}
		w.refused.Add(1)
		if err := harness.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}
