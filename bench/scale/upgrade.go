package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/runner"
)

// upgrade fills a cluster of the last release, and restarts its nodes on this build one at a time. Clients work on the
// backlog while the last node restarts and the format rises.
func upgrade(ctx context.Context, t *trial) error {
	const subject = "backlog"
	count := t.scaled(backlogMessages)
	t.title = "an upgrade with " + runner.Commas(count) + " messages"
	current := t.cluster.Nodes[0].Binary
	if err := t.restartOnRelease(ctx); err != nil {
		return err
	}
	if err := t.fill(ctx, bulkClients, messageRange{end: count, bytes: payloadBytes, subject: into(subject)}); err != nil {
		return err
	}
	before, err := t.client.Cluster(ctx)
	if err != nil {
		return err
	}
	install := func(node *harness.Node) error {
		node.Binary = current
		return errors.Join(node.Terminate(ctx), t.cluster.Start(ctx))
	}
	for _, node := range t.cluster.Nodes[1:] {
		if err := install(node); err != nil {
			return err
		}
	}

	var took time.Duration
	times, err := t.fullLoad(subject, new(atomic.Int64)).during(ctx, func(ctx context.Context) error {
		if err := errors.Join(t.oneWindow(ctx), install(t.cluster.Nodes[0])); err != nil {
			return err
		}
		readyAt := time.Now()
		err := t.awaitFormatAbove(ctx, before.Format)
		took = time.Since(readyAt)
		return errors.Join(err, t.oneWindow(ctx))
	})
	if err != nil {
		return err
	}
	t.reportTime("the format rises, from when the last node is ready", took)
	t.reportTime("the longest push, lock and delete around that node's restart, under full load", longest(times))
	return errors.Join(t.expectHeld(ctx, subject, count), t.expectEqual(ctx))
}

func (t *trial) awaitFormatAbove(ctx context.Context, old int) error {
	ctx, cancel := context.WithTimeout(ctx, settleTime)
	defer cancel()
	return harness.Await(ctx, func() error {
		status, err := t.client.Cluster(ctx)
		if err == nil && status.Format <= old {
			return fmt.Errorf("format %d is still in force", status.Format)
		}
		return err
	})
}
