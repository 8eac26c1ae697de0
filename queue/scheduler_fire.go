package queue

import (
	"context"
	"time"

	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/queue/timing"
)

const (
	// One Fire holds at most this many schedules, or about this many bytes of their messages.
	maxFirings     = 200
	maxFiringBytes = 512 << 10
	// firePause is the wait after a Fire that failed, or could do nothing.
	firePause = 20 * time.Millisecond
	// A run that pushed nothing is tried again after a quarter of the time by which it is late, within these bounds.
	minRunRetryDelay = 250 * time.Millisecond
	maxRunRetryDelay = time.Minute
)

// serveProject makes a project's runs until none is due. It returns when the next is due, or zero.
func (s *scheduler) serveProject(ctx context.Context, project string) (next int64) {
	timings := timingCache{}
	for ctx.Err() == nil {
		if steppedBack := s.takeStepBack(project); steppedBack {
			if err := s.rewind(ctx, project, timings); err != nil {
				s.noteStepBack(project)
				time.Sleep(firePause)
				continue
			}
		}
		skew := s.node.Skew()
		now := s.node.Now() - skew
		fire := new(state.Fire)
		var due []state.Schedule
		s.view(project, 0, func(v *state.View) { due, fire.Bytes, next = v.DueSchedules(now, maxFirings, maxFiringBytes) })
		if len(due) == 0 {
			break
		}
		if s.node.DiskFull() {
			fire.Refusal = errDiskFull.Error()
		}
		retries := s.hasFormat3()
		for i := range due {
			firing := firingOf(&due[i], timings.get(due[i].Timing), now)
			if retries {
				firing.ExpiryFrom = firing.For + skew
				firing.RetryAt = now +
					min(max((now-firing.For)/4, minRunRetryDelay.Milliseconds()), maxRunRetryDelay.Milliseconds())
			}
			fire.Firings = append(fire.Firings, firing)
		}
		result, err := s.propose(ctx, Caller{Project: project}, fire)
		// Without retries, the schedules of a queue that must first catch up are still due.
		if err != nil || result.Count == 0 && !retries {
			return now + firePause.Milliseconds()
		}
		s.counts.fired.Add(uint64(result.Count - result.Refused - result.Expired))
		s.counts.misfired.Add(uint64(result.Refused))
		s.counts.firedTooLate.Add(uint64(result.Expired))
	}
	return next
}

// firingOf returns the attempt for a schedule whose AttemptAt has come.
func firingOf(schedule *state.Schedule, t timing.Timing, now int64) state.Firing {
	firing := state.Firing{Name: schedule.Name, Timing: schedule.Timing, Due: schedule.AttemptAt()}
	if schedule.NextAt == 0 || schedule.NextAt > now {
		// The next run is not due yet, so this is the last one again, whose push was refused.
		firing.For = schedule.LastAt
		firing.Next = schedule.NextAt
		return firing
	}
	firing.For = t.Latest(schedule.NextAt, now)
	firing.Next = t.Next(firing.For)
	return firing
}

// rewind brings forward each of a project's schedules whose next run is later than the corrected clocks would make it.
func (s *scheduler) rewind(ctx context.Context, project string, timings timingCache) error {
	after := ""
	for {
		var page []state.Schedule
		s.view(project, 0, func(v *state.View) { page = v.ScheduleTimes(after, maxFirings) })
		if len(page) == 0 {
			return nil
		}
		after = page[len(page)-1].Name
		now := s.wallTime()
		fire := new(state.Fire)
		for i := range page {
			schedule := &page[i]
			if next := timings.get(schedule.Timing).Resume(now, schedule.LastAt); next != 0 && next < schedule.NextAt {
				firing := state.Firing{
					Name: schedule.Name, Timing: schedule.Timing, Due: schedule.AttemptAt(), Next: next, Rewind: true,
				}
				fire.Firings = append(fire.Firings, firing)
			}
		}
		if len(fire.Firings) == 0 {
			continue
		}
		if _, err := s.propose(ctx, Caller{Project: project}, fire); err != nil {
			return err
		}
	}
}

// A timingCache saves parsing the same cron line for many schedules.
type timingCache map[state.Timing]timing.Timing

func (c timingCache) get(stored state.Timing) timing.Timing {
	if t, known := c[stored]; known {
		return t
	}
	t, err := timing.ParseStored(stored.Cron, stored.Timezone, stored.Every)
	if err != nil {
		// An earlier leader accepted the zone, and this node's zone files lack it.
		t, _ = timing.ParseStored(stored.Cron, "UTC", stored.Every)
	}
	if len(c) >= maxFirings {
		clear(c)
	}
	c[stored] = t
	return t
}
