package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/rest"
)

// profile saves each node's profiles while work runs, if a folder was given. A node must be told a recording's length
// beforehand, so CPU profiles come in pieces, which `go tool pprof` adds up. The heap profile is of the moment between
// two pieces at which the node was largest.
func (s settings) profile(ctx context.Context, cluster *harness.Cluster, load string, work func() error) error {
	if s.profiles == "" {
		return work()
	}
	if err := os.MkdirAll(s.profiles, 0o755); err != nil {
		return err
	}
	leader, err := cluster.Leader(ctx)
	if err != nil {
		return err
	}
	api := rest.New(cluster.AdminToken)
	defer api.Close()
	var ended atomic.Bool
	var recording errgroup.Group
	for _, node := range cluster.Nodes {
		name := node.ID
		if node == leader {
			name = "leader"
		}
		save := func(suffix, profile string) error {
			var content string
			if err := api.Do(ctx, node.URL, rest.Get("/v1/profiles/"+profile), &content); err != nil {
				return err
			}
			return os.WriteFile(filepath.Join(s.profiles, fmt.Sprintf("%s-%s-%s.pprof", load, name, suffix)),
				[]byte(content), 0o644)
		}
		recording.Go(func() (err error) {
			var largest int64
			for piece := 1; err == nil && (piece == 1 || !ended.Load()); piece++ {
				err = save(fmt.Sprintf("cpu-%03d", piece), "cpu?seconds=1")
				usage, usageErr := node.Usage()
				err = errors.Join(err, usageErr)
				if err == nil && usage.ResidentBytes > largest {
					largest = usage.ResidentBytes
					err = save("heap", "heap")
				}
			}
			return err
		})
	}
	err = work()
	ended.Store(true)
	return errors.Join(err, recording.Wait())
}
