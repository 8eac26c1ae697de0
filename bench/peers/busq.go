package main

import (
	"context"
	"errors"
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

func newBusq(findProgram func() (string, error), folder string) (system, error) {
	binary, err := findProgram()
	if err != nil {
		return nil, err
	}
	release, err := exec.Command(binary, "--version").Output()
	if err != nil {
		return nil, err
	}
	cluster, err := harness.New(harness.Config{Nodes: nodeCount, Binary: binary, Parent: folder})
	return &busqCluster{cluster: cluster, release: strings.TrimSpace(string(release))}, err
}

func (b *busqCluster) start(ctx context.Context) error { return b.cluster.Start(ctx) }
func (b *busqCluster) version() string                 { return b.release }
func (b *busqCluster) nodes() []*harness.Process       { return b.cluster.Processes() }
func (b *busqCluster) stop()                           { b.cluster.Kill() }

func (b *busqCluster) open(ctx context.Context, r row, c contender) (*session, error) {
	// A sustained run compares its last minute with its first, so the first must not pay for the history of earlier rows.
	if r.sustained {
		if err := errors.Join(b.cluster.Empty(), b.cluster.Start(ctx)); err != nil {
			return nil, err
		}
	}
	leader, err := b.cluster.Leader(ctx)
	if err != nil {
		return nil, err
	}
	entry := b.cluster.Nodes[r.entry(slices.Index(b.cluster.Nodes, leader))]
	if c.lean {
		queue := newLeanQueue(entry.Address, b.cluster.AdminToken)
		return &session{queue: queue, leader: leader.Process, close: queue.close}, nil
	}
	// Given more than one URL, the client would find the leader.
	config := client.Config{URLs: []string{entry.URL}, Token: b.cluster.AdminToken, NoMerging: r.separate}
	if r.onBus() {
		config.URLs = b.cluster.URLs()
	}
	if r.bound {
		return openBindings(ctx, config, r.load.Batch)
	}
	target, err := load.NewTarget(config)
	if err != nil {
		return nil, err
	}
	return &session{
		queue: target, bus: target, leader: leader.Process, close: func(context.Context) error { return target.Close() },
	}, nil
}
