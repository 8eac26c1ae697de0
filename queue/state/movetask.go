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
	// keptTasks is how many move tasks a queue remembers.
	keptTasks = 10
	// maxRunningTasks is how many move tasks a project may run at once.
	maxRunningTasks = 100
)

// A TaskStatus says whether a move task is running, or else how it ended.
type TaskStatus uint8

// The statuses. These numbers are stored.
const (
	TaskRunning TaskStatus = iota
	TaskCompleted
	TaskCancelled
	TaskFailed
)

// A MoveTask is SQS's StartMessageMoveTask: the leader moves a declared queue's ready messages in the background.
// They arrive as new messages, with new ids and no receives.
type MoveTask struct {
	ID uint64
	// To is a declared queue, or empty to send each message back to the queue that it was moved from.
	To string
	// PerSecond is the most messages that the leader moves in a second. Zero is no limit.
	PerSecond int
	Status    TaskStatus
	Failure   string
	// Total is the number of messages that were ready when the task began.
	Moved, Total, StartedAt int64

	// next and through are the numbers of the first and the last message that are left to move.
	next, through uint64
	// by and send are the name and the rights of the token that started the task.
	by   string
	send subject.Limit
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

// A taskList is a queue's tasks, the newest first. Only the newest may be running.
type taskList []MoveTask

func (l *taskList) Fields(c *pack.Codec) { pack.Records(c, l) }

func (l taskList) running() bool { return len(l) > 0 && l[0].Status == TaskRunning }

func loadTasks(stored log.Reader, name queueName) (tasks taskList) {
	load(stored, newKey(name.project, tableTasks).text(name.subject), &tasks)
	return tasks
}

// saveTasks replaces a queue's stored tasks, and keeps the project's list of the queues that have a running one.
func (s *step) saveTasks(q *queue, old, tasks taskList) {
	if tasks != nil {
		s.put(s.tx, s.scratchKey(tableTasks).text(q.subject), &tasks)
	} else if old != nil {
		s.tx.Delete(s.scratchKey(tableTasks).text(q.subject))
	}
	s.project.tasks = slices.DeleteFunc(s.project.tasks, func(name string) bool { return name == q.subject })
	if tasks.running() {
		s.project.tasks = append(s.project.tasks, q.subject)
	}
	if len(s.project.tasks) == 0 {
		s.project.tasks = nil
	}
}

// StartTask begins a move task, and returns it as Result.Task.
type StartTask struct {
	Subject, To string
	PerSecond   int
	// Send is the token's right to send, which limits the queues that messages may go back to.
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
	old := loadTasks(s.tx, q.queueName)
	s.result.Refusal = t.check(s, q, old)
	if s.result.Refusal != nil {
		return
	}
	if !s.catchUp(q) {
		return
	}
	s.project.lastDeclaration++
	task := MoveTask{
		ID: s.project.lastDeclaration, To: t.To, PerSecond: t.PerSecond, Total: q.in(Ready), StartedAt: s.now,
		through: s.project.lastID(), by: s.By, send: t.Send,
	}
	s.saveTasks(q, old, append(taskList{task}, old[:min(len(old), keptTasks-1)]...))
	s.result.Task = &task
}

func (t *StartTask) check(s *step, q *queue, old taskList) *problem.Refusal {
	switch {
	case s.declaration(q).Version == 0:
		return notDeclared(t.Subject)
	case t.To != "" && s.declaration(s.queue(t.To)).Version == 0:
		return notDeclared(t.To)
	case old.running():
		return problem.Refuse(problem.CodeLocked, "a move task is running on %q already; wait for it, or cancel it", t.Subject)
	case len(s.project.tasks) >= maxRunningTasks:
		return problem.Refuse(problem.CodeRateLimited,
			"a project runs at most %d move tasks at once; wait for one to end", maxRunningTasks)
	default:
		return nil
	}
}

// RunTask moves up to Max more messages of a running task, or cancels the task, and returns it as Result.Task.
// Unlike other commands, it may have made progress when it answers Again.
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
	} else {
		if !s.catchUp(q) {
			return
		}
		task.advance(s, q, r.Max)
	}
	s.saveTasks(q, tasks, tasks)
	s.result.Task = task
}

// advance moves up to count more messages. A message that cannot be moved fails the task, not the command.
func (t *MoveTask) advance(s *step, q *queue, count int) {
	s.By = t.by
	at := progress{next: t.next, through: t.through, moved: t.Moved}
	move := Move{Subject: q.subject, To: t.To, States: Ready, task: t, stopAt: t.Moved + int64(count)}
	move.advance(s, q, &at)
	t.next = at.next
	t.Moved = at.moved
	refusal := s.result.Refusal
	s.result.Refusal = nil
	switch {
	case s.result.Again: // The destination may have room once it has been swept.
	case refusal != nil:
		t.Status = TaskFailed
		t.Failure = refusal.Detail
	case at.next > at.through:
		t.Status = TaskCompleted
	}
}

// redirect turns the draft of a message from block b into a new message of the task's destination. If the task names no
// destination, that is cameFrom, the queue from which the message was moved.
func (t *MoveTask) redirect(s *step, b *block, draft *Draft, cameFrom string) *problem.Refusal {
	draft.Subject = cmp.Or(t.To, cameFrom)
	switch {
	case draft.Subject == "":
		return problem.Refuse(problem.CodeInvalidRequest,
			"a message was not moved here from another queue, so it has none to go back to; name a destination")
	case s.declaration(s.queue(draft.Subject)).Version == 0:
		return notDeclared(draft.Subject)
	case !t.send.Allows(draft.Subject):
		return problem.Refuse(problem.CodeForbidden, "the token that started the task may not send to %q", draft.Subject)
	}
	draft.firstID = 0
	draft.movedFrom = ""
	draft.ignoresPolicy = true
	draft.Past.pushedAt = s.now
	s.carryRetention(b, draft)
	return nil
}

// Tasks returns a queue's latest move tasks, the newest first.
func (v *View) Tasks(subject string) []MoveTask {
	return loadTasks(v.stored, queueName{project: v.name, subject: subject})
}

// RunningTasks visits the running move tasks of all projects.
func RunningTasks(stored log.Reader, visit func(project, subject string, task MoveTask)) {
	for p := range eachProject(stored) {
		for _, name := range p.tasks {
			visit(p.name, name, loadTasks(stored, queueName{project: p.name, subject: name})[0])
		}
	}
}
