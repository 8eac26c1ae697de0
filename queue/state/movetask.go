package state

import (
	"cmp"
	"slices"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
)

const (
	// keptTasks is how many of a queue's move tasks are remembered, and maxRunningTasks how many of a project's may run.
	keptTasks       = 10
	maxRunningTasks = 100
)

// A TaskStatus is how a move task stands.
type TaskStatus uint8

// The statuses. These numbers are stored.
const (
	TaskRunning TaskStatus = iota
	TaskCompleted
	TaskCancelled
	TaskFailed
)

// A MoveTask is a move of a declared queue's ready messages that goes on without its caller. They arrive as new
// messages, with their new queue's Expiry.
type MoveTask struct {
	ID uint64
	// To is a declared queue, or empty to send each message back to the queue that it was moved from.
	To string
	// PerSecond is for the leader, which paces it. Zero is no limit.
	PerSecond int
	Status    TaskStatus
	Failure   string
	// Total is how many were ready when it began.
	Moved, Total, StartedAt int64

	next, through uint64
	by            string
	send          subject.Limit
}

// Fields lists the stored fields.
func (t *MoveTask) Fields(c *pack.Codec) {
	pack.Uint(c, &t.ID)
	pack.String(c, &t.To)
	pack.Int(c, &t.PerSecond)
	pack.Uint(c, &t.Status)
	pack.String(c, &t.Failure)
	pack.Int(c, &t.Moved)
	pack.Int(c, &t.Total)
	pack.Int(c, &t.StartedAt)
	pack.Uint(c, &t.next)
	pack.Uint(c, &t.through)
	pack.String(c, &t.by)
	limitField(c, &t.send)
}

// A taskList is a queue's tasks, the newest first. Only that one may be running.
type taskList []MoveTask

func (l *taskList) Fields(c *pack.Codec) { pack.Records(c, l) }

func (l taskList) running() bool { return len(l) > 0 && l[0].Status == TaskRunning }

func loadTasks(stored log.Reader, name queueName) (tasks taskList) {
	load(stored, newKey(name.project, tableTasks).text(name.subject), &tasks)
	return tasks
}

func (s *step) saveTasks(q *queue, old, tasks taskList) {
	if tasks != nil {
		s.put(s.tx, s.scratchKey(tableTasks).text(q.subject), &tasks)
	} else if old != nil {
		s.tx.Delete(s.scratchKey(tableTasks).text(q.subject))
	}
	if s.project.tasks = slices.DeleteFunc(s.project.tasks, func(name string) bool { return name == q.subject }); tasks.running() {
		s.project.tasks = append(s.project.tasks, q.subject)
	}
	if len(s.project.tasks) == 0 {
		s.project.tasks = nil
	}
}

// StartTask begins a move task, and gives the Task.
type StartTask struct {
	Subject, To string
	PerSecond   int
	// Send confines the queues that messages go back to.
	Send subject.Limit
}

func (*StartTask) kind() commandKind { return kindStartTask }

// Fields lists the fields in the log.
func (t *StartTask) Fields(c *pack.Codec) {
	if c.Since(2, true) {
		pack.String(c, &t.Subject)
		pack.String(c, &t.To)
		pack.Int(c, &t.PerSecond)
		limitField(c, &t.Send)
	}
}

func (t *StartTask) apply(s *step) {
	q := s.queue(t.Subject)
	switch old := loadTasks(s.tx, q.queueName); {
	case s.declaration(q).Version == 0:
		s.result.Refusal = notDeclared(t.Subject)
	case t.To != "" && s.declaration(s.queue(t.To)).Version == 0:
		s.result.Refusal = notDeclared(t.To)
	case old.running():
		s.refuse(problem.CodeLocked, "a move task is running on %q already; wait for it, or cancel it", t.Subject)
	case len(s.project.tasks) >= maxRunningTasks:
		s.refuse(problem.CodeRateLimited, "a project runs at most %d move tasks at once; wait for one to end", maxRunningTasks)
	case s.catchUp(q):
		s.project.lastDeclaration++
		s.result.Task = &MoveTask{
			ID: s.project.lastDeclaration, To: t.To, PerSecond: t.PerSecond, Total: q.in(Ready), StartedAt: s.now,
			through: s.project.lastID(), by: s.By, send: t.Send,
		}
		s.saveTasks(q, old, append(taskList{*s.result.Task}, old[:min(len(old), keptTasks-1)]...))
	}
}

// RunTask moves up to Max more of a running task's messages, or cancels it, and gives the Task. What it moved
// before it answers Again stays moved.
type RunTask struct {
	Subject string
	ID      uint64
	Max     int
	Cancel  bool
}

func (*RunTask) kind() commandKind { return kindRunTask }

// Fields lists the fields in the log.
func (r *RunTask) Fields(c *pack.Codec) {
	if c.Since(2, true) {
		pack.String(c, &r.Subject)
		pack.Uint(c, &r.ID)
		pack.Int(c, &r.Max)
		pack.Bool(c, &r.Cancel)
	}
}

func (r *RunTask) apply(s *step) {
	q := s.queue(r.Subject)
	tasks := loadTasks(s.tx, q.queueName)
	if !tasks.running() || tasks[0].ID != r.ID {
		s.refuse(problem.CodeNotFound, "that move task is not running")
		return
	}
	task := &tasks[0]
	if r.Cancel {
		task.Status = TaskCancelled
	} else if !s.catchUp(q) {
		return
	} else {
		s.By = task.by
		at, move := progress{task.next, task.through, task.Moved}, Move{Subject: r.Subject, To: task.To, States: Ready, task: task, stopAt: task.Moved + int64(r.Max)}
		move.advance(s, q, &at)
		if task.next, task.Moved = at.next, at.moved; s.result.Again {
			s.result.Refusal = nil
		} else if s.result.Refusal != nil {
			task.Status, task.Failure, s.result.Refusal = TaskFailed, s.result.Refusal.Detail, nil
		} else if at.next > at.through {
			task.Status = TaskCompleted
		}
	}
	s.saveTasks(q, tasks, tasks)
	s.result.Task = task
}

// redirect makes a moved message a new one of the task's destination, or says why it has none.
func (t *MoveTask) redirect(s *step, b *block, draft *Draft, cameFrom string) *problem.Refusal {
	if draft.Subject = cmp.Or(t.To, cameFrom); draft.Subject == "" {
		return problem.Refuse(problem.CodeInvalidRequest, "a message was not moved here from another queue, so it has none to go back to; name a destination")
	}
	declaration := s.declaration(s.queue(draft.Subject))
	if declaration.Version == 0 {
		return notDeclared(draft.Subject)
	}
	if !t.send.Allows(draft.Subject) {
		return problem.Refuse(problem.CodeForbidden, "the token that started the task may not send to %q", draft.Subject)
	}
	draft.firstID, draft.movedFrom, draft.ignoresPolicy, draft.Past.pushedAt = 0, "", true, s.now
	s.carryRetention(b, draft)
	return nil
}

// Tasks returns a queue's latest move tasks, the newest first.
func (v *View) Tasks(subject string) []MoveTask {
	return loadTasks(v.stored, queueName{v.name, subject})
}

// RunningTasks visits the move tasks that run, in all projects.
func RunningTasks(stored log.Reader, visit func(project, subject string, task MoveTask)) {
	for p := range eachProject(stored) {
		for _, name := range p.tasks {
			visit(p.name, name, loadTasks(stored, queueName{p.name, name})[0])
		}
	}
}
