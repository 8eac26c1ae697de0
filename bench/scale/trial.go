package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/rest"
)

const (
	maxResident = 256 << 20
	maxStartUp  = 3 * time.Second
	// diskSlack is what a node may use whatever it holds: its log, and files that wait to be compacted.
	diskSlack = 512 << 20
	// settleTime is how long a node has to give back its disk, or to come to rest.
	settleTime = 2 * time.Minute
	// trialTimeout ends a trial that is stuck.
	trialTimeout = 30 * time.Minute
)

// A trial is one scenario at one size.
type trial struct {
	settings
	scenario
	size float64
	out  io.Writer
	// title is set by the scenario, once it knows its counts.
	title string

	cluster *harness.Cluster
	client  *client.Client
	// api is for the calls that the client would hide or add to.
	api *rest.Client
	// peakResident survives restarts.
	peakResident int64
	misses       error
}

func (t *trial) perform(ctx context.Context) error {
	startedAt := time.Now()
	log.Printf("%s at size %g", t.name, t.size)
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	err := t.onFreshCluster(ctx, func() error { return t.run(ctx, t) })
	log.Printf("%s took %s", t.name, time.Since(startedAt).Round(time.Second))
	return errors.Join(err, t.misses)
}

func (t *trial) onFreshCluster(ctx context.Context, work func() error) (err error) {
	if t.cluster, err = harness.Start(ctx, harness.Config{Nodes: 3, Parent: t.data}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.cluster.Close()) }()
	if t.client, err = client.New(t.clientConfig()); err != nil {
		return err
	}
	defer t.client.Close()
	t.api = rest.New(t.cluster.AdminToken)
	defer t.api.Close()
	return work()
}

// emptyCluster stops the nodes and removes their data, for a scenario that starts them in its own way.
func (t *trial) emptyCluster() (err error) {
	for _, node := range t.cluster.Nodes {
		err = errors.Join(err, node.Empty())
	}
	return err
}

// restartOn starts an empty cluster on another build of busq.
func (t *trial) restartOn(ctx context.Context, binary string) error {
	if err := t.emptyCluster(); err != nil {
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

// scaled is a count at the trial's size.
func (t *trial) scaled(full int64) int64 { return max(int64(float64(full)*t.size), 1) }

func (t *trial) judge(figure, measured, limit string, met bool) {
	verdict := "met"
	if !met {
		verdict, t.misses = "**missed**", errors.Join(t.misses, fmt.Errorf("%s is %s, and must be %s", figure, measured, limit))
	}
	fmt.Fprintf(t.out, "| %s | %s | %s | %s | %s |\n", t.title, figure, measured, limit, verdict)
}

// report shows a figure that has no limit.
func (t *trial) report(figure, measured string) {
	fmt.Fprintf(t.out, "| %s | %s | %s | | |\n", t.title, figure, measured)
}

func (t *trial) judgeTime(figure string, took, limit time.Duration) {
	t.judge(figure, seconds(took), "within "+limit.String(), took <= limit)
}

// judgeShare compares two rates.
func (t *trial) judgeShare(figure string, rate, base, least float64) {
	t.judge(figure, fmt.Sprintf("%.0f%% (%s against %s a second)", 100*rate/base, commas(int64(rate)), commas(int64(base))),
		fmt.Sprintf("at least %.0f%%", 100*least), rate >= least*base)
}

// judgeRatio compares two times in milliseconds.
func (t *trial) judgeRatio(figure string, took, base, most float64) {
	t.judge(figure, fmt.Sprintf("%.2f ms against %.2f ms", took, base), fmt.Sprintf("at most %g x", most), took <= most*base)
}

func (t *trial) notePeak() error {
	for _, node := range t.cluster.Nodes {
		usage, err := node.Usage()
		if err != nil {
			return fmt.Errorf("node %s: %w", node.ID, err)
		}
		t.peakResident = max(t.peakResident, usage.PeakResidentBytes)
	}
	return nil
}

func (t *trial) judgeMemory(limit int64) error {
	err := t.notePeak()
	if err == nil {
		t.judge("peak resident memory", mebibytes(t.peakResident), "under "+mebibytes(limit), t.peakResident < limit)
	}
	return err
}

// judgeRestart kills every node, leaves them down until the given time, and times their return.
func (t *trial) judgeRestart(ctx context.Context, downUntil time.Time) error {
	if err := t.notePeak(); err != nil {
		return err
	}
	t.cluster.Kill()
	if err := sleep(ctx, time.Until(downUntil)); err != nil {
		return err
	}
	startedAt := time.Now()
	if err := t.cluster.Start(ctx); err != nil {
		return err
	}
	t.judgeTime("all nodes ready after kill -9", time.Since(startedAt), maxStartUp)
	return nil
}

// disk is the most that a running node uses.
func (t *trial) disk() (most int64, _ error) {
	for _, node := range t.cluster.Nodes {
		if node.Running() {
			used, err := node.DiskBytes()
			if err != nil {
				return 0, err
			}
			most = max(most, used)
		}
	}
	return most, nil
}

// judgeDisk gives the running nodes settleTime to come under a limit.
func (t *trial) judgeDisk(ctx context.Context, figure string, limit int64) error {
	const interval = 250 * time.Millisecond
	for startedAt := time.Now(); ; {
		used, err := t.disk()
		if err != nil {
			return err
		}
		if waited := time.Since(startedAt); used < limit || waited > settleTime {
			t.judge(figure, fmt.Sprintf("%s after %.0f s", mebibytes(used), waited.Seconds()), "under "+mebibytes(limit), used < limit)
			return nil
		}
		if err := sleep(ctx, interval); err != nil {
			return err
		}
	}
}

func mebibytes(bytes int64) string { return commas(bytes>>20) + " MiB" }

func seconds(duration time.Duration) string { return fmt.Sprintf("%.2f s", duration.Seconds()) }

func commas(count int64) string { return humanize.Comma(count) }

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
