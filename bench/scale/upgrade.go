package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/busq/busq/bench/harness"
)

// upgrade fills a cluster of the last release, puts this build on it, and upgrades it while clients work on that backlog.
func upgrade(ctx context.Context, t *trial) error {
	const subject = "backlog"
	count := t.scaled(backlogMessages)
	t.title = "an upgrade with " + commas(count) + " messages"
	released, err := harness.Released()
	if errors.Is(err, harness.ErrNoHistory) {
		t.report("did not run", err.Error())
		return nil
	}
	if err != nil {
		return err
	}
	current := t.cluster.Nodes[0].Binary
	if err := t.restartOn(ctx, released); err != nil {
		return err
	}
	if err := t.fill(ctx, bulkClients, lot{end: count, bytes: payloadBytes, subject: into(subject)}); err != nil {
		return err
	}
	for _, node := range t.cluster.Nodes {
		node.Binary = current
		if err := errors.Join(node.Terminate(ctx), t.cluster.Start(ctx)); err != nil {
			return err
		}
	}
	if status, err := t.client.Cluster(ctx); err != nil || status.Format != 1 {
		return errors.Join(err, fmt.Errorf("the format before the upgrade is %d", status.Format))
	}

	var took time.Duration
	times, err := t.fullLoad(subject, new(atomic.Int64)).during(ctx, func(ctx context.Context) error {
		if err := sleep(ctx, t.window); err != nil {
			return err
		}
		startedAt := time.Now()
		_, err := t.client.Upgrade(ctx)
		took = time.Since(startedAt)
		return errors.Join(err, sleep(ctx, 2*t.window))
	})
	if err != nil {
		return err
	}
	t.judgeTime("the upgrade", took, time.Second)
	t.judgeTime("the longest push, lock and delete around it, under full load", longest(times), time.Second)
	return errors.Join(t.expectHeld(ctx, subject, count), t.expectEqual(ctx))
}
