package main

import (
	"context"
	"os/exec"
	"slices"
	"strings"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/load"
)

// busqCluster has its defaults: synced on a majority, tokens, TLS between nodes, history on.
type busqCluster struct {
	cluster *harness.Cluster
	release string
}

func newBusq(_ settings, folder string) (system, error) {
	binary, err := harness.Binary()
	if err != nil {
		return nil, err
	}
	release, err := exec.Command(binary, "--version").Output()
	if err != nil {
		return nil, err
	}
	cluster, err := harness.New(harness.Config{Nodes: nodeCount, Parent: folder})
	return &busqCluster{cluster: cluster, release: strings.TrimSpace(string(release))}, err
}

func (b *busqCluster) start(ctx context.Context) error { return b.cluster.Start(ctx) }
func (b *busqCluster) version() string                 { return b.release }
func (b *busqCluster) stop()                           { b.cluster.Kill() }

func (b *busqCluster) open(ctx context.Context, r row) (*session, error) {
	leader, err := b.cluster.Leader(ctx)
	if err != nil {
		return nil, err
	}
	urls := b.cluster.URLs()
	if !r.onBus() {
		// Given more than one URL, the client would find the leader.
		urls = []string{urls[r.entry(slices.Index(b.cluster.Nodes, leader))]}
	}
	config := client.Config{URLs: urls, Token: b.cluster.AdminToken, NoMerging: r.separate}
	if r.bound {
		return openBindings(ctx, config, r.load.Batch)
	}
	target, err := load.NewTarget(config)
	if err != nil {
		return nil, err
	}
	return &session{queue: target, bus: target, leader: leader.Process, close: func(context.Context) error { return target.Close() }}, nil
}
