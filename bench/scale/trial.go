package main

import (
	"context"
	"fmt"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/rest"
	"github.com/busq/busq/bench/harness/runner"
)

const (
	// settleTime is the longest that a trial waits for the nodes to give back their disk, to come to rest or to catch up.
	settleTime = 2 * time.Minute
	// trialTimeout ends a trial that is stuck.
	trialTimeout = 30 * time.Minute
)

// A trial is one scenario at one size.
type trial struct {
	settings
	size float64
	// title is set by the scenario, once it knows its counts.
	title string

	cluster *harness.Cluster
	client  *client.Client
	// api makes the calls that must go to one node, or that must not get the client's idempotency keys.
	api *rest.Client
	// peakResident is the most memory that a node held before the latest restart.
	peakResident int64
}

func (t *trial) onFreshCluster(ctx context.Context, work func() error) error {
	return t.OnCluster(ctx, func(cluster *harness.Cluster) error {
		t.cluster = cluster
		c, err := client.New(t.clientConfig())
		if err != nil {
			return err
		}
		defer c.Close()
		t.client = c
		t.api = rest.New(cluster.AdminToken)
		defer t.api.Close()
		return work()
	})
}

// restartOnRelease empties the cluster, and starts it again on the last release.
func (t *trial) restartOnRelease(ctx context.Context) error {
	binary, err := t.Released()
	if err != nil {
		return err
	}
	if err := t.cluster.Empty(); err != nil {
		return err
	}
	for _, node := range t.cluster.Nodes {
		node.Binary = binary
	}
	return t.cluster.Start(ctx)
}

// clientConfig makes each call a request of its own, so that the figures are the server's.
func (t *trial) clientConfig() client.Config {
	return client.Config{URLs: t.cluster.URLs(), Token: t.cluster.AdminToken, NoMerging: true}
}

// connectToLeader returns the leader, and a new client that calls only that node.
func (t *trial) connectToLeader(ctx context.Context) (*harness.Node, *client.Client, error) {
	leader, err := t.cluster.Leader(ctx)
	if err != nil {
		return nil, nil, err
	}
	config := t.clientConfig()
	config.URLs = []string{leader.URL}
	c, err := client.New(config)
	return leader, c, err
}

// scaled returns a count at the trial's size.
func (t *trial) scaled(full int64) int64 { return max(int64(float64(full)*t.size), 1) }

func (t *trial) report(figure, measured string) { t.table.Row(t.title, figure, measured) }

func (t *trial) reportTime(figure string, took time.Duration) { t.report(figure, runner.Seconds(took)) }

// reportShare compares two rates.
func (t *trial) reportShare(figure string, rate, base float64) {
	t.report(figure, fmt.Sprintf("%.0f%% (%s against %s a second)", 100*rate/base, runner.Number(rate), runner.Number(base)))
}

// reportRatio compares two times in milliseconds.
func (t *trial) reportRatio(figure string, took, base float64) {
	t.report(figure, fmt.Sprintf("%.2f x (%.2f ms against %.2f ms)", took/base, took, base))
}

func (t *trial) notePeak() error {
	peak, err := t.cluster.PeakResidentBytes()
	t.peakResident = max(t.peakResident, peak)
	return err
}

func (t *trial) reportMemory() error {
	if err := t.notePeak(); err != nil {
		return err
	}
	t.report("peak resident memory", runner.Mebibytes(t.peakResident))
	return nil
}

// reportRestart kills every node, leaves them down until the given time, and times their return.
func (t *trial) reportRestart(ctx context.Context, downUntil time.Time) error {
	if err := t.notePeak(); err != nil {
		return err
	}
	t.cluster.Kill()
	if err := harness.Sleep(ctx, time.Until(downUntil)); err != nil {
		return err
	}
	startedAt := time.Now()
	if err := t.cluster.Start(ctx); err != nil {
		return err
	}
	t.reportTime("all nodes ready after kill -9", time.Since(startedAt))
	return nil
}

// diskBytes returns the most disk that a running node uses.
func (t *trial) diskBytes() (int64, error) {
	var most int64
	for _, node := range t.cluster.Nodes {
		if !node.Running() {
			continue
		}
		used, err := node.DiskBytes()
		if err != nil {
			return 0, err
		}
		most = max(most, used)
	}
	return most, nil
}

// reportDisk waits until the nodes have stopped giving back disk, which is when their use has not fallen by a twentieth
// for five windows. It reports the use beside the size of the payloads that the queues hold.
func (t *trial) reportDisk(ctx context.Context, figure string, payloadBytes int64) error {
	const interval = 250 * time.Millisecond
	startedAt := time.Now()
	var fellAt time.Time
	var fellTo int64
	for {
		used, err := t.diskBytes()
		if err != nil {
			return err
		}
		if fellAt.IsZero() || used < fellTo-fellTo/20 {
			fellAt = time.Now()
			fellTo = used
		}
		if time.Since(fellAt) > 5*t.window || time.Since(startedAt) > settleTime {
			t.report(figure, fmt.Sprintf("%s after %.0f s, for %s of payloads",
				runner.Mebibytes(used), fellAt.Sub(startedAt).Seconds(), runner.Mebibytes(payloadBytes)))
			return nil
		}
		if err := harness.Sleep(ctx, interval); err != nil {
			return err
		}
	}
}
