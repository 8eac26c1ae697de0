package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness/runner"
)

// manyChildren compares the rate at which the children of one parent are pushed, locked and deleted with that of plain messages.
func manyChildren(ctx context.Context, t *trial) error {
	count := t.scaled(1_000_000)
	t.title = runner.Commas(count) + " children of one parent"
	rates, err := t.medians(
		func() (float64, error) { return t.treeRate(ctx, count) },
		func() (float64, error) { return t.throughRate(ctx, "plain", count, "") },
	)
	if err != nil {
		return err
	}
	t.reportShare("push, lock and delete, against a plain queue", rates[0], rates[1])
	return errors.Join(t.reportMemory(), t.expectEqual(ctx))
}

// treeRate is throughRate for the children of a new parent, which must then run with the right counts.
func (t *trial) treeRate(ctx context.Context, count int64) (float64, error) {
	parent := client.Draft{Subject: "parents", Payload: 1, Children: int(count)}
	ids, err := t.client.PushBatch(ctx, client.Batch{Messages: []client.Draft{parent}})
	if err != nil {
		return 0, err
	}
	rate, err := t.throughRate(ctx, "children", count, ids[0])
	if err != nil {
		return 0, err
	}
	ran, err := t.client.Take(ctx, "parents", client.TakeOptions{Wait: 5 * time.Second})
	want := wire.ChildCounts{Total: count, Done: count}
	if err == nil && (len(ran) != 1 || ran[0].Children == nil || *ran[0].Children != want) {
		return 0, fmt.Errorf("the parent did not run with the counts %+v: got %+v", want, ran)
	}
	return rate, err
}

// throughRate pushes count messages and then drains them, and returns how many went through in a second. Unless parent is
// empty, they are its children.
func (t *trial) throughRate(ctx context.Context, subject string, count int64, parent string) (float64, error) {
	backlog := messageRange{end: count, bytes: payloadBytes, subject: into(subject)}
	backlog.options = func(_ int64, draft *client.Draft) { draft.Parent = parent }
	startedAt := time.Now()
	if err := t.fill(ctx, bulkClients, backlog); err != nil {
		return 0, err
	}
	if _, err := t.drainRate(ctx, subject, count); err != nil {
		return 0, err
	}
	rate := float64(count) / time.Since(startedAt).Seconds()
	return rate, t.expectHeld(ctx, subject, 0)
}
