package dispatch

import (
	"cmp"
	"math"
	"slices"

	"github.com/busq/busq/queue/state"
)

const (
	// maxCatchUps bounds the ticks and sweeps that share one entry's budget.
	maxCatchUps = 16
	// tickPauseMillis lets deadlines that are a moment apart share an entry, when nothing else needs one.
	tickPauseMillis = 5
)

// background is the catching up that is to be done: a tick for each project whose deadline has come, and a sweep
// for each queue that a call waits for.
type background struct {
	// ticks is nil until it is read from the state.
	ticks map[string]*tick
	// firstDue is no later than any tick's time.
	firstDue int64
	// tickedAt is when ticks were last planned. It is zero if work was left over, so that the next ones do not pause.
	tickedAt int64
	sweeps   map[queueName]*sweep
	// stalled has the queues that hand out nothing until their sweep has finished a purge or a replace.
	stalled map[queueName]bool
}

// A catchUpTask is what ticks and sweeps share. Projects take turns, and the one that was planned longest ago goes first.
type catchUpTask struct {
	queueName
	// plannedIn is the number of the last entry that the task was in.
	plannedIn uint64
}

// A tick is a project's next Tick command, which is due at a cluster time.
type tick struct {
	catchUpTask
	due int64
}

// A sweep is the Sweep commands that bring one queue up to date, and the jobs that wait for that.
type sweep struct {
	catchUpTask
	jobs []*Job
}

// catchUp has a queue swept until it is up to date.
func (p *planner) catchUp(name queueName) *sweep {
	s := p.sweeps[name]
	if s == nil {
		// It goes behind the tasks that are waiting already.
		s = &sweep{catchUpTask: catchUpTask{queueName: name, plannedIn: p.entries}}
		p.sweeps[name] = s
	}
	return s
}

// park holds a job until a queue has caught up.
func (p *planner) park(job *Job, subject string) {
	s := p.catchUp(queueName{project: job.project, subject: subject})
	if len(s.jobs) == cap(s.jobs) {
		s.jobs = slices.DeleteFunc(s.jobs, func(job *Job) bool { return job.ended })
	}
	s.jobs = append(s.jobs, job)
}

// noteDue takes the time of a project's next tick from a command's effects.
func (p *planner) noteDue(effects *state.Effects) {
	switch {
	case effects.RulesChanged && effects.RulesPattern == "":
		p.ticks = nil // The settings have changed, which can move every project's deadline.
	case p.ticks != nil:
		p.setDue(effects.Project, effects.Due)
	}
}

func (p *planner) setDue(project string, due int64) {
	if due == 0 {
		delete(p.ticks, project)
		return
	}
	if p.ticks[project] == nil {
		p.ticks[project] = &tick{catchUpTask: catchUpTask{queueName: queueName{project: project}}}
	}
	p.ticks[project].due = due
	p.firstDue = min(p.firstDue, due)
}

// nextDue is the cluster time at which there is something to plan, if no call comes before.
func (p *planner) nextDue() int64 {
	due := min(p.nextTick(), p.rates.next())
	if p.pacer.paused != nil {
		return min(due, p.pacer.resumeAt)
	}
	return due
}

func (p *planner) nextTick() int64 { return max(p.firstDue, p.tickedAt+tickPauseMillis) }

// A dueTask is a tick or a sweep that could go in this entry.
type dueTask struct {
	*catchUpTask
	handler resultHandler
	// ahead is the number of its project's tasks that go before it.
	ahead int
}

// dueTasks returns the ticks and sweeps that wait, in the order in which they are to go.
func (p *plan) dueTasks() (tasks []dueTask) {
	for _, s := range p.sweeps {
		tasks = append(tasks, dueTask{catchUpTask: &s.catchUpTask, handler: s})
	}
	for _, t := range p.dueTicks(p.needed || len(tasks) > 0) {
		tasks = append(tasks, dueTask{catchUpTask: &t.catchUpTask, handler: t})
	}
	if len(tasks) <= 1 {
		return tasks
	}
	slices.SortFunc(tasks, func(a, b dueTask) int {
		return cmp.Or(cmp.Compare(a.plannedIn, b.plannedIn), cmp.Compare(a.project, b.project), cmp.Compare(a.subject, b.subject))
	})
	byProject := map[string]int{}
	for i := range tasks {
		tasks[i].ahead = byProject[tasks[i].project]
		byProject[tasks[i].project]++
	}
	slices.SortStableFunc(tasks, func(a, b dueTask) int { return cmp.Compare(a.ahead, b.ahead) })
	return tasks
}

// planBackground puts ticks and sweeps at the front of the entry, so that its other commands find their queues up to date.
func (p *plan) planBackground() {
	tasks := p.dueTasks()
	if len(tasks) == 0 {
		return
	}
	p.tickedAt = p.now
	if len(tasks) > maxCatchUps {
		tasks = tasks[:maxCatchUps]
		p.tickedAt = 0
	}
	budget := backgroundBudget / len(tasks)
	if p.pacer.paused != nil {
		budget /= pausedShare
	}
	var front entry
	for _, task := range tasks {
		var command state.Command = &state.Tick{Budget: budget}
		if task.subject != "" {
			command = &state.Sweep{Subject: task.subject, Budget: budget}
		}
		task.plannedIn = p.entries + 1
		front.add(state.Encode(p.snapshot.Stamp(task.project), command), task.handler)
	}
	p.commands = append(front.commands, p.commands...)
	p.handlers = append(front.handlers, p.handlers...)
	p.needed = true
}

// dueTicks returns the ticks whose time has come. Unless an entry is needed anyway, they first wait out tickPauseMillis.
func (p *plan) dueTicks(entryNeeded bool) (due []*tick) {
	if p.ticks == nil {
		p.ticks = map[string]*tick{}
		p.firstDue = math.MaxInt64
		for project, at := range p.snapshot.Deadlines() {
			p.setDue(project, at)
		}
	}
	if p.firstDue > p.now || !entryNeeded && p.nextTick() > p.now {
		return nil
	}
	p.firstDue = math.MaxInt64
	for _, t := range p.ticks {
		p.firstDue = min(p.firstDue, t.due)
		if t.due <= p.now {
			due = append(due, t)
		}
	}
	return due
}

func (t *tick) applied(p *planner, result *state.Result) {
	if due := result.Effects.Due; due != 0 && due <= p.tickedAt {
		p.tickedAt = 0 // The tick has work left.
		p.pacer.spend(flowName{project: t.project}, backgroundBudget)
	}
}

func (*tick) failed(*planner, error) {}

func (s *sweep) applied(p *planner, result *state.Result) {
	if result.Again {
		p.pacer.spend(flowName{project: s.project}, backgroundBudget)
		return
	}
	delete(p.sweeps, s.queueName)
	delete(p.stalled, s.queueName)
	for _, job := range s.jobs {
		switch {
		case job.ended:
		case job.command == nil: // The job only waited for this sweep.
			job.end(nil)
		default:
			p.submit(job)
		}
	}
}

func (*sweep) failed(*planner, error) {}
