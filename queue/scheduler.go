package queue

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/busq/busq/log"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/queue/timing"
)

const (
	// One Fire holds at most so many schedules, or about so many bytes of their messages.
	maxFirings     = 200
	maxFiringBytes = 512 << 10
	// rereadInterval finds a schedule or a task whose caller never learnt that it was made.
	rereadInterval = 10 * time.Second
	// firePause follows a Fire that could do nothing.
	firePause = 20 * time.Millisecond
)

// A scheduler proposes the runs of schedules and the steps of move tasks, for one term.
// The state machine keeps each from happening twice.
// A project has a goroutine while it has schedules due, so that it holds up no other's.
type scheduler struct {
	*Service
	wake chan struct{}
	// stale asks for the state to be read again, and tasks has a key for each move task that is being run.
	stale atomic.Bool
	tasks sync.Map

	mutex sync.Mutex
	// due is no later than each project's next schedule, by the wall clocks. Those that are firing may be missing.
	due    map[string]int64
	firing map[string]bool
}

func newScheduler(s *Service) *scheduler {
	return &scheduler{Service: s, wake: make(chan struct{}, 1), due: map[string]int64{}, firing: map[string]bool{}}
}

// wallTime is cluster time as callers are shown it.
func (s *Service) wallTime() int64 { return s.node.Now() - s.node.Skew() }

func (s *scheduler) note(project string, due int64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if due != 0 {
		s.due[project] = min(due, cmp.Or(s.due[project], due))
	}
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *scheduler) reread() {
	s.stale.Store(true)
	s.note("", 0)
}

func (s *scheduler) run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for reread := time.Now(); ctx.Err() == nil; {
		if s.stale.Swap(false) || !time.Now().Before(reread) {
			reread = time.Now().Add(rereadInterval)
			s.node.View(func(stored log.Reader) {
				s.startTasks(ctx, stored, &running)
				for project, due := range state.ScheduleDeadlines(stored) {
					s.note(project, due)
				}
			})
		}
		select {
		case <-time.After(s.start(ctx, &running)):
		case <-s.wake:
		case <-ctx.Done():
		}
	}
}

// start sets the projects that are due firing, and returns how long to sleep. A step of the clock is seen within a second.
func (s *scheduler) start(ctx context.Context, running *sync.WaitGroup) time.Duration {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	now, sleep := s.wallTime(), time.Second.Milliseconds()
	for project, due := range s.due {
		if due > now {
			sleep = min(sleep, due-now)
		} else if !s.firing[project] {
			s.firing[project] = true
			delete(s.due, project)
			running.Go(func() {
				next := s.fire(ctx, project)
				s.mutex.Lock()
				delete(s.firing, project)
				s.mutex.Unlock()
				s.note(project, next)
			})
		}
	}
	return time.Duration(sleep) * time.Millisecond
}

// fire runs a project's schedules until none is due, and returns when the next is, or zero.
func (s *scheduler) fire(ctx context.Context, project string) (next int64) {
	for timings := map[state.Timing]timing.Timing{}; ctx.Err() == nil; {
		now, fire := s.wallTime(), new(state.Fire)
		var due []state.Schedule
		s.view(project, 0, func(v *state.View) { due, fire.Bytes, next = v.DueSchedules(now, maxFirings, maxFiringBytes) })
		if len(due) == 0 {
			break
		}
		if s.node.DiskFull() {
			fire.Refusal = errDiskFull.Error()
		}
		if len(timings) > maxFirings {
			clear(timings)
		}
		for _, schedule := range due {
			fire.Firings = append(fire.Firings, firingOf(&schedule, timings, now))
		}
		result, err := s.propose(ctx, Caller{Project: project}, fire)
		if err != nil || result.Count == 0 {
			return now + firePause.Milliseconds()
		}
		s.counts.fired.Add(uint64(result.Count - result.Refused))
		s.counts.misfired.Add(uint64(result.Refused))
	}
	return next
}

func firingOf(schedule *state.Schedule, timings map[state.Timing]timing.Timing, now int64) state.Firing {
	t, known := timings[schedule.Timing]
	if !known {
		var err error
		if t, err = timing.Parse(schedule.Cron, schedule.Timezone, schedule.Every); err != nil { // only another node's zone files have its zone
			t, _ = timing.Parse(schedule.Cron, "UTC", schedule.Every)
		}
		timings[schedule.Timing] = t
	}
	latest := t.Latest(schedule.NextAt, now)
	return state.Firing{Name: schedule.Name, Timing: schedule.Timing, Due: schedule.NextAt, For: latest, Next: t.Next(latest)}
}
