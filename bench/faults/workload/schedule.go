package workload

import (
	"context"
	"fmt"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/check"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/rest"
)

// scheduleRuns is how many runs a lane watches, however long the faults make that take.
const scheduleRuns = 4

// A schedule lane makes a schedule with a short interval, and watches it run.
type schedule struct {
	check.Schedule
	lane *Lane
	// running means that the schedule was made, and that nobody has tried to delete it.
	running bool
}

func newSchedule(l *Lane) (script, check.History) {
	s := &schedule{lane: l, Schedule: check.Schedule{Every: wire.MinEvery}}
	return s, &s.Schedule
}

func (s *schedule) path() string { return "/v1/schedules/" + s.lane.Name }

// race makes the schedule with one call. A repeat could arrive after the delete, and make the schedule again.
func (s *schedule) race(ctx context.Context) error {
	c := s.lane.newClient()
	s.Start = Now()
	spec := wire.ScheduleSpec{Every: wire.Duration(s.Every), Message: s.lane.draft("q", check.Text)}
	call, err := c.call(ctx, rest.Put(s.path(), spec), nil)
	s.running = call.Outcome == check.Answered
	if !s.running {
		return err
	}
	if err := s.watch(ctx, c, scheduleRuns); err != nil {
		return err
	}
	return s.stop(ctx)
}

// watch reads the schedule until it has reported that many runs.
func (s *schedule) watch(ctx context.Context, c *client, runs int) error {
	for len(s.Runs) < runs {
		if err := harness.Sleep(ctx, s.Every/4); err != nil {
			return fmt.Errorf("the schedule did not run: %w", err)
		}
		var now wire.Schedule
		if _, err := c.call(ctx, rest.Get(s.path()), &now); err != nil {
			return err
		}
		if !now.LastAt.IsZero() && (s.Runs == nil || !s.Runs[len(s.Runs)-1].Due.Equal(now.LastAt.Time)) {
			s.Runs = append(s.Runs, check.ScheduleRun{Due: now.LastAt.Time, Next: now.NextAt.Time, Refused: now.LastError != nil})
		}
	}
	return nil
}

func (s *schedule) stop(ctx context.Context) error {
	s.running = false
	if err := s.lane.retry(ctx, rest.Delete(s.path()), nil); err != nil {
		return err
	}
	if s.End == 0 {
		s.End = Now()
	}
	return nil
}

// finish deletes the schedule and reads its queue. If the round ended first, the schedule must show that it still runs.
func (s *schedule) finish(ctx context.Context) error {
	if s.running {
		if err := s.watch(ctx, s.lane.retryingClient(), len(s.Runs)+1); err != nil {
			return err
		}
	}
	if err := s.stop(ctx); err != nil {
		return err
	}
	var page wire.MessagePage
	if err := s.lane.retry(ctx, rest.Get(s.lane.path("q")+"/messages?max=1000"), &page); err != nil {
		return err
	}
	for _, m := range page.Messages {
		due, err := time.Parse(time.RFC3339, m.Meta["scheduled-for"])
		if err != nil {
			return fmt.Errorf("the due time of %s: %w", m.ID, err)
		}
		s.Pushed = append(s.Pushed, due)
	}
	return nil
}
