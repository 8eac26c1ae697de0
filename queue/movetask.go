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

// taskStepsPerSecond is how many commands a move task with a rate proposes each second, so that it moves evenly.
const taskStepsPerSecond = 10

// StartMoveTask begins to move a declared queue's ready messages to another queue. If to is empty, each message goes back to
// the queue that it came from. A perSecond of zero is no limit.
func (s *Service) StartMoveTask(ctx context.Context, caller Caller, name, to string, perSecond int) (state.MoveTask, error) {
	k := caller.may(role.Manage).queue(name).count("the rate", perSecond, 0, math.MaxInt32).
		require(to != name, "the destination is the queue itself; name another")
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

// serveTask serves a command that starts or cancels a move task, and tells the scheduler to look for the change.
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

// startTasks starts a goroutine for each running move task that has none.
func (s *scheduler) startTasks(ctx context.Context, stored log.Reader, running *sync.WaitGroup) {
	state.RunningTasks(stored, func(project, subject string, task state.MoveTask) {
		name := taskName{project: project, id: task.ID}
		if _, started := s.tasks.LoadOrStore(name, nil); !started {
			running.Go(func() {
				defer s.tasks.Delete(name)
				s.runTask(ctx, project, subject, task)
			})
		}
	})
}

// runTask proposes the steps of a move task, at its rate, until the task ends or this node stops leading.
func (s *Service) runTask(ctx context.Context, project, subject string, task state.MoveTask) {
	step := &state.RunTask{Subject: subject, ID: task.ID, Max: math.MaxInt32}
	if task.PerSecond > 0 {
		step.Max = max(task.PerSecond/taskStepsPerSecond, 1)
	}
	for task.Status == state.TaskRunning {
		began := time.Now()
		result, err := s.propose(ctx, Caller{Project: project}, step)
		if hasCode(err, problem.CodeNotFound) {
			return
		}
		pause := firePause
		if err == nil {
			pause = 0
			if task.PerSecond > 0 {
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
