package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness/rest"
	"github.com/busq/busq/bench/harness/runner"
)

// unmatchedBindings measures beside a second cluster that has none. The bindings share a first segment with the pushes,
// and each message of a batch has its own subject, so that each is looked up.
func unmatchedBindings(ctx context.Context, t *trial) error {
	count := t.scaled(10_000)
	t.title = runner.Commas(count) + " bindings that a push does not match"
	err := each(ctx, busyClients, count, func(ctx context.Context, number int64) error {
		spec := wire.BindingSpec{From: []string{fmt.Sprintf("orders.shop%d.*", number), fmt.Sprintf("*.*.item%d", number)}}
		_, err := t.client.SetBinding(ctx, fmt.Sprint("service", number), spec)
		return err
	})
	if err != nil {
		return err
	}
	pushTime := func(t *trial) func() (float64, error) {
		return func() (float64, error) {
			batch := messageRange{end: cycleBatch, bytes: payloadBytes, subject: across("orders.other", cycleBatch)}
			pushes := traffic{clients: 1, step: func(ctx context.Context) error {
				_, err := batch.push(ctx, t.client)
				return err
			}}
			times, err := pushes.during(ctx, t.oneWindow)
			return times.P50, err
		}
	}
	none := &trial{settings: t.settings}
	return none.onFreshCluster(ctx, func() error {
		times, err := t.medians(pushTime(t), pushTime(none))
		if err == nil {
			t.reportRatio(fmt.Sprintf("median push to %d subjects, against no bindings", cycleBatch), times[0], times[1])
		}
		return err
	})
}

// retainedValues times a screen's start, through a follower.
func retainedValues(ctx context.Context, t *trial) error {
	count := t.scaled(5000)
	t.title = runner.Commas(count) + " retained values"
	_, policyErr := t.client.SetPolicy(ctx, wire.Policy{Pattern: "*.>", Retain: new(true)})
	leader, err := t.cluster.Leader(ctx)
	if err := errors.Join(policyErr, err); err != nil {
		return err
	}
	for _, layout := range []struct {
		figure, pattern string
		values          messageRange
	}{
		{
			figure: "a screen has all, as entities of one queue", pattern: "plant.*",
			values: messageRange{subject: into("plant.sensors"), options: overEntities(count)},
		},
		{
			figure: "a screen has all, each in its own queue", pattern: "sensors.*",
			values: messageRange{subject: across("sensors", count)},
		},
	} {
		layout.values.end = count
		layout.values.bytes = payloadBytes
		if err := t.fill(ctx, 1, layout.values); err != nil {
			return err
		}
		took, err := t.medians(func() (float64, error) {
			return t.screenTime(ctx, t.cluster.Others(leader)[0].URL, layout.pattern, int(count))
		})
		if err != nil {
			return err
		}
		t.reportTime(layout.figure, time.Duration(took[0]))
	}
	return nil
}

// screenTime returns how many nanoseconds a new subscription takes to get count retained values.
func (t *trial) screenTime(ctx context.Context, url, pattern string, count int) (float64, error) {
	startedAt := time.Now()
	var made wire.Subscribed
	subscribe := rest.Post("/v1/subscriptions", wire.Subscribe{Patterns: []string{pattern}, Retained: true})
	if err := t.api.Do(ctx, url, subscribe, &made); err != nil {
		return 0, err
	}
	path := "/v1/subscriptions/" + made.ID
	values := map[string]bool{}
	for cursor := uint64(0); len(values) < count; {
		var poll wire.Poll
		if err := t.api.Do(ctx, url, rest.Get(fmt.Sprintf("%s/messages?max=1000&wait=5s&after=%d", path, cursor)),
			&poll); err != nil {
			return 0, err
		}
		cursor = poll.Cursor
		if len(poll.Messages) == 0 {
			return 0, fmt.Errorf("a screen started with %d of %d values", len(values), count)
		}
		for _, m := range poll.Messages {
			values[m.QueuedID] = true
		}
	}
	return float64(time.Since(startedAt)), t.api.Do(ctx, url, rest.Delete(path), nil)
}
