package queue

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/log/role"
	"github.com/busq/busq/queue/state"
)

// taskStepsPerSecond spreads a task's rate over each second.
const taskStepsPerSecond = 10

// StartMoveTask begins to move a declared queue's ready messages: to another, or with none, each back to the queue
// that it came from. A perSecond of zero is no limit.
func (s *Service) StartMoveTask(ctx context.Context, caller Caller, name, to string, perSecond int) (state.MoveTask, error) {
	k := caller.may(role.Manage).queue(name).count("the rate", perSecond, 0, math.MaxInt32).require(to != name, "the destination is the queue itself; name another")
	if to != "" {
		k.sendTo(to)
	}
	command := state.StartTask{Subject: name, To: to, PerSecond: perSecond, Send: caller.Send}
	return checked(ctx, k, s.routes.startTask, newChange(caller, command), 0)
}

// CancelMoveTask stops a task that is running. What it has moved stays moved.
func (s *Service) CancelMoveTask(ctx context.Context, caller Caller, name string, id uint64) (state.MoveTask, error) {
	command := state.RunTask{Subject: name, ID: id, Cancel: true}
	return checked(ctx, caller.may(role.Manage).queue(name), s.routes.cancelTask, newChange(caller, command), 0)
}

func serveTask[C any, P interface {
	*C
	state.Command
}](s *Service) leaderCall[change[C], state.MoveTask] {
	return func(ctx context.Context, call change[C], _ time.Duration) (state.MoveTask, error) {
		result, err := s.propose(ctx, call.Caller, P(&call.Command))
		if err != nil {
			return state.MoveTask{}, err
		}
		s.scheduler.Load().reread()
		return *result.Task, nil
	}
}

type taskName struct {
	project string
	id      uint64
}

// startTasks gives each move task that runs a goroutine, unless it has one.
func (s *scheduler) startTasks(ctx context.Context, stored log.Reader, running *sync.WaitGroup) {
	state.RunningTasks(stored, func(project, subject string, task state.MoveTask) {
		if _, started := s.tasks.LoadOrStore(taskName{project, task.ID}, nil); !started {
			running.Go(func() {
				defer s.tasks.Delete(taskName{project, task.ID})
				s.runTask(ctx, project, subject, task)
			})
		}
	})
}

func (s *Service) runTask(ctx context.Context, project, subject string, task state.MoveTask) {
	step := &state.RunTask{Subject: subject, ID: task.ID, Max: math.MaxInt32}
	if task.PerSecond > 0 {
		step.Max = max(task.PerSecond/taskStepsPerSecond, 1)
	}
	for task.Status == state.TaskRunning {
		began, pause := time.Now(), firePause
		result, err := s.propose(ctx, Caller{Project: project}, step)
		if hasCode(err, problem.CodeNotFound) {
			return
		}
		if err == nil {
			if pause = 0; task.PerSecond > 0 {
				pause = time.Duration(result.Task.Moved-task.Moved) * time.Second / time.Duration(task.PerSecond)
			}
			task = *result.Task
		}
		select {
		case <-time.After(pause - time.Since(began)):
		case <-ctx.Done():
			return
		}
	}
}
