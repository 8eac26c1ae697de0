package main

import (
	"context"
	"errors"
	"log"
	"time"

	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/internal/heavy"
)

const (
	// trialTimeout ends a trial that is stuck.
	trialTimeout = 5 * time.Minute
	// The small queues are watched for aftermath beyond the load, and for shortestWatch at least, both at full scale.
	aftermath     = time.Second
	shortestWatch = 3 * time.Second
)

// try runs one load on a fresh cluster. What was found before an error is returned with it.
func (s settings) try(ctx context.Context, load heavy.Load) (found findings, err error) {
	startedAt := time.Now()
	defer func() { log.Printf("%s took %s", load.Name, time.Since(startedAt).Round(time.Second)) }()
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	cluster, err := harness.Start(ctx, harness.Config{Nodes: 3, Parent: s.data})
	if err != nil {
		return found, err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	entry, err := cluster.Leader(ctx)
	if err != nil {
		return found, err
	}
	if load.ThroughFollower {
		entry = cluster.Others(entry)[0]
	}
	before, err := heavy.HighestTerm(ctx, cluster.URLs(), cluster.AdminToken)
	if err != nil {
		return found, err
	}

	found.load, err = load.Run(ctx, heavy.Config{
		URL: entry.URL, Token: cluster.AdminToken, Project: smallProjects[0], Scale: s.scale,
		Watch: func(ctx context.Context, press func(context.Context) error) (err error) {
			found.small, err = probe(ctx, entry.URL, cluster.AdminToken, func() error {
				return s.profile(ctx, cluster, load.Name, func() error { return s.linger(ctx, press) })
			})
			return err
		},
	})

	after, termErr := heavy.HighestTerm(context.WithoutCancel(ctx), cluster.URLs(), cluster.AdminToken)
	found.elections = max(after-before, 0)
	for _, node := range cluster.Nodes {
		usage, usageErr := node.Usage()
		found.peakResident, err = max(found.peakResident, usage.PeakResidentBytes), errors.Join(err, usageErr)
	}
	return found, errors.Join(err, termErr)
}

// linger presses, and then leaves time for the load's late effects.
func (s settings) linger(ctx context.Context, press func(context.Context) error) error {
	startedAt := time.Now()
	err := press(ctx)
	if err == nil {
		time.Sleep(max(time.Duration(s.scale*float64(aftermath)), time.Duration(s.scale*float64(shortestWatch))-time.Since(startedAt)))
	}
	return err
}
