package main

import (
	"context"
	"errors"
	"time"

	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/rest"
	"github.com/busq/busq/bench/neighbours/heavy"
)

const (
	// trialTimeout ends a trial that is stuck.
	trialTimeout = 10 * time.Minute
	// At full size, the small queues are watched for aftermath beyond the end of the load, and for shortestWatch at least.
	aftermath     = time.Second
	shortestWatch = 3 * time.Second
)

// try runs one load on a fresh cluster. If the trial fails, the findings hold what was measured until then.
func (s settings) try(ctx context.Context, load heavy.Load) findings {
	var found findings
	err := s.OnCluster(ctx, func(cluster *harness.Cluster) error { return s.measure(ctx, cluster, load, &found) })
	found.failure = err
	return found
}

func (s settings) measure(ctx context.Context, cluster *harness.Cluster, load heavy.Load, found *findings) error {
	api := rest.New(cluster.AdminToken)
	defer api.Close()
	entry, err := cluster.Leader(ctx)
	if err != nil {
		return err
	}
	if load.ThroughFollower {
		entry = cluster.Others(entry)[0]
	}
	termBefore, err := api.HighestTerm(ctx, cluster.URLs())
	if err != nil {
		return err
	}

	found.load, err = load.Run(ctx, heavy.Config{
		URL: entry.URL, Token: cluster.AdminToken, Project: smallProjects[0], Scale: s.size,
		Watch: func(ctx context.Context, strain func(context.Context) error) (err error) {
			found.small, err = probe(ctx, entry.URL, cluster.AdminToken, func() error {
				return s.profile(ctx, cluster, load.Name, func() error { return s.linger(ctx, strain) })
			})
			return err
		},
	})

	termAfter, termErr := api.HighestTerm(context.WithoutCancel(ctx), cluster.URLs())
	found.elections = max(termAfter-termBefore, 0)
	peak, peakErr := cluster.PeakResidentBytes()
	found.peakResident = peak
	return errors.Join(err, termErr, peakErr)
}

// linger runs the heavy part of a load, and then leaves time for its late effects.
func (s settings) linger(ctx context.Context, strain func(context.Context) error) error {
	startedAt := time.Now()
	if err := strain(ctx); err != nil {
		return err
	}
	scaled := func(full time.Duration) time.Duration { return time.Duration(s.size * float64(full)) }
	return harness.Sleep(ctx, max(scaled(aftermath), scaled(shortestWatch)-time.Since(startedAt)))
}
