package queue

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/busq/busq/log"
	"github.com/busq/busq/queue/state"
)

const (
	// rereadInterval is how often the scheduler reads the state, to find a schedule or a task whose caller left before it
	// learnt that the command was applied.
	rereadInterval = 10 * time.Second
	// longestSleep is how soon the scheduler notices a step of the clocks.
	longestSleep = time.Second
)

// A scheduler proposes the commands that no caller waits for, during one term as leader: the runs of schedules, the steps
// of move tasks, and the counting of old records. The state machine keeps each from happening twice.
//
// A project has a goroutine while it has schedules due, so that it holds up no other project's.
type scheduler struct {
	*Service
	wake chan struct{}
	// stale asks for the state to be read again.
	stale atomic.Bool
	// tasks has a key for each move task that is being run.
	tasks sync.Map
	// counting is true while a goroutine counts old records.
	counting atomic.Bool

	mutex sync.Mutex
	// due has, for each project, a time by the wall clocks that is no later than its next run. A project that is firing
	// may be missing.
	due map[string]int64
	// firing has the projects that have a goroutine.
	firing map[string]bool
	// steppedBack has the projects whose schedules may have been timed before the clocks were set back.
	steppedBack map[string]bool
}

func newScheduler(s *Service) *scheduler {
	return &scheduler{
		Service:     s,
		wake:        make(chan struct{}, 1),
		due:         map[string]int64{},
		firing:      map[string]bool{},
		steppedBack: map[string]bool{},
	}
}

// wallTime is cluster time as callers are shown it.
func (s *Service) wallTime() int64 { return s.node.Now() - s.node.Skew() }

func (s *scheduler) wakeUp() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// noteDue makes the scheduler look at a project's schedules no later than a time. Zero means never.
func (s *scheduler) noteDue(project string, due int64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if due != 0 {
		s.due[project] = min(due, cmp.Or(s.due[project], due))
	}
	s.wakeUp()
}

// noteStepBack has a project's schedules timed again by the corrected clocks.
func (s *scheduler) noteStepBack(project string) {
	s.mutex.Lock()
	s.steppedBack[project] = true
	s.mutex.Unlock()
	s.noteDue(project, s.wallTime())
}

func (s *scheduler) reread() {
	s.stale.Store(true)
	s.wakeUp()
}

func (s *scheduler) run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	var rereadAt time.Time
	// The skew grows with each step back of the clocks. A new leader starts from zero, because the last one may not have
	// finished with the last step.
	var knownSkew int64
	for ctx.Err() == nil {
		steppedBack := false
		if s.hasFormat3() {
			skew := s.node.Skew()
			steppedBack = skew > knownSkew
			knownSkew = skew
		}
		stale := s.stale.Swap(false)
		if stale || steppedBack || !time.Now().Before(rereadAt) {
			rereadAt = time.Now().Add(rereadInterval)
			s.node.View(func(stored log.Reader) {
				s.startTasks(ctx, stored, &running)
				s.startCounting(ctx, stored, &running)
				for project, due := range state.ScheduleDeadlines(stored) {
					s.noteDue(project, due)
					if steppedBack {
						s.noteStepBack(project)
					}
				}
			})
		}
		sleep := s.startDueProjects(ctx, &running)
		select {
		case <-time.After(sleep):
		case <-s.wake:
		case <-ctx.Done():
		}
	}
}

func (s *Service) hasFormat3() bool { return s.node.Format() >= 3 }

// startDueProjects starts a goroutine for each project that is due and has none. It returns how long to sleep.
func (s *scheduler) startDueProjects(ctx context.Context, running *sync.WaitGroup) time.Duration {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	now := s.wallTime()
	sleep := longestSleep
	for project, due := range s.due {
		if due > now {
			sleep = min(sleep, time.Duration(min(due-now, longestSleep.Milliseconds()))*time.Millisecond)
			continue
		}
		if s.firing[project] {
			continue
		}
		s.firing[project] = true
		delete(s.due, project)
		running.Go(func() {
			next := s.serveProject(ctx, project)
			s.mutex.Lock()
			delete(s.firing, project)
			s.mutex.Unlock()
			s.noteDue(project, next)
		})
	}
	return sleep
}

// takeStepBack reports whether noteStepBack has been called for a project since the last such report.
func (s *scheduler) takeStepBack(project string) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	noted := s.steppedBack[project]
	delete(s.steppedBack, project)
	return noted
}

// startCounting makes max_bytes count the records that projects stored before format 3, even if they are idle.
func (s *scheduler) startCounting(ctx context.Context, stored log.Reader, running *sync.WaitGroup) {
	if !s.hasFormat3() || s.counting.Load() {
		return
	}
	projects := state.UncountedProjects(stored)
	if len(projects) == 0 {
		return
	}
	s.counting.Store(true)
	running.Go(func() {
		defer s.counting.Store(false)
		for _, project := range projects {
			for uncounted := true; uncounted; {
				if _, err := s.propose(ctx, Caller{Project: project}, &state.Tick{Budget: 1}); err != nil {
					return // the next reading of the state starts again
				}
				s.view(project, 0, func(v *state.View) { uncounted = v.HasUncountedRecords() })
			}
		}
	})
}
