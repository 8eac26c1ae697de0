package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/runner"
)

const (
	scheduledSubject = "scheduled"
	// farAhead is an interval that no trial outlasts.
	farAhead = 24 * time.Hour
)

func (t *trial) setSchedule(ctx context.Context, number int64, every time.Duration) (wire.Schedule, error) {
	message := wire.Draft{Subject: scheduledSubject, Payload: fmt.Append(nil, number)}
	return t.client.SetSchedule(ctx, fmt.Sprint("job", number), wire.ScheduleSpec{Every: wire.Duration(every), Message: message})
}

// schedules measures many at rest beside a second cluster that has none, and then has a tenth of them fall due together.
func schedules(ctx context.Context, t *trial) error {
	count := t.scaled(100_000)
	t.title = runner.Commas(count) + " schedules"
	startedAt := time.Now()
	err := each(ctx, busyClients, count, func(ctx context.Context, number int64) error {
		_, err := t.setSchedule(ctx, number, farAhead+time.Duration(number)*time.Second)
		return err
	})
	if err != nil {
		return err
	}
	making := time.Since(startedAt)
	none := &trial{settings: t.settings}
	if err := none.onFreshCluster(ctx, func() error { return t.reportIdle(ctx, none, "none") }); err != nil {
		return err
	}
	if err := t.reportWave(ctx, max(count/10, 1), 2*making/10); err != nil {
		return err
	}
	return t.reportMemory()
}

// reportWave sets that many schedules to fall due at one moment, and times their pushes. Setting them is expected to
// take no longer than aiming.
func (t *trial) reportWave(ctx context.Context, count int64, aiming time.Duration) error {
	// No interval is shorter than this, so that a schedule's second run does not count for another's first.
	const shortest = 3 * time.Second
	aim := time.Now().Add(aiming + shortest)
	due := make([]time.Time, count)
	err := each(ctx, busyClients, count, func(ctx context.Context, number int64) error {
		made, err := t.setSchedule(ctx, number, max(time.Until(aim), shortest).Truncate(time.Millisecond))
		due[number] = made.NextAt.Time
		return err
	})
	if err != nil {
		return err
	}
	first := slices.MinFunc(due, time.Time.Compare)
	last := slices.MaxFunc(due, time.Time.Compare)
	if last.Sub(first) > time.Second {
		return fmt.Errorf("the schedules fall due over %v, and not in one second", last.Sub(first))
	}
	if err := harness.Sleep(ctx, time.Until(first)); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, settleTime)
	defer cancel()
	err = harness.Await(ctx, func() error {
		queue, err := t.client.Queue(ctx, scheduledSubject)
		if err == nil && queue.Ready < count {
			return fmt.Errorf("%d of %d schedules have run", queue.Ready, count)
		}
		return err
	})
	if err == nil {
		figure := fmt.Sprintf("%s that are due within %v are pushed, from the first due time", runner.Commas(count),
			last.Sub(first))
		t.reportTime(figure, time.Since(first))
	}
	return err
}
