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
	// lookAheadMillis covers the time between planning an entry and stamping it.
	lookAheadMillis = 50
)

// background is the catching up that is to be done: a tick for each project whose deadline has come, and a sweep
// for each queue that a call waits for.
type background struct {
	// ticks is nil until it is read from the state.
	ticks map[string]*tick
	// firstDue is no later than any tick's time.
	firstDue int64
	tickedAt int64
	sweeps   map[queueName]*sweep
	// stalled has the queues that hand out nothing until their sweep is over, whatever they hold.
	stalled map[queueName]bool
}

// A catchUpTask is what ticks and sweeps share. Projects take turns, and the one that was planned longest ago goes first.
type catchUpTask struct {
	queueName
	plannedIn uint64
}

type tick struct {
	catchUpTask
	due int64
}

type sweep struct {
	catchUpTask
	jobs []*Job
}

// catchUp has a queue swept until it is up to date.
func (p *planner) catchUp(name queueName) *sweep {
	s := p.sweeps[name]
	if s == nil {
		s = &sweep{catchUpTask: catchUpTask{name, p.entries}} // behind those that are waiting already
		p.sweeps[name] = s
	}
	return s
}

// park holds a job until a queue has caught up.
func (p *planner) park(job *Job, subject string) {
	s := p.catchUp(queueName{job.project, subject})
	if len(s.jobs) == cap(s.jobs) {
		s.jobs = slices.DeleteFunc(s.jobs, func(job *Job) bool { return job.ended })
	}
	s.jobs = append(s.jobs, job)
}

func (p *planner) noteDue(effects *state.Effects) {
	switch {
	case effects.RulesChanged && effects.RulesPattern == "":
		p.ticks = nil // the settings bear on every project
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
	p.ticks[project].due, p.firstDue = due, min(p.firstDue, due)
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

// planBackground puts ticks and sweeps at the front of the entry, so that its other commands find their queues up to date.
func (p *plan) planBackground() {
	type due struct {
		*catchUpTask
		resultHandler
		// ahead counts its project's tasks that go before it.
		ahead int
	}
	var tasks []due
	for _, s := range p.sweeps {
		tasks = append(tasks, due{catchUpTask: &s.catchUpTask, resultHandler: s})
	}
	for _, t := range p.dueTicks(p.needed || len(tasks) > 0) {
		tasks = append(tasks, due{catchUpTask: &t.catchUpTask, resultHandler: t})
	}
	if len(tasks) == 0 {
		return
	}
	slices.SortFunc(tasks, func(a, b due) int {
		return cmp.Or(cmp.Compare(a.plannedIn, b.plannedIn), cmp.Compare(a.project, b.project), cmp.Compare(a.subject, b.subject))
	})
	byProject := map[string]int{}
	for i := range tasks {
		tasks[i].ahead = byProject[tasks[i].project]
		byProject[tasks[i].project]++
	}
	slices.SortStableFunc(tasks, func(a, b due) int { return cmp.Compare(a.ahead, b.ahead) })
	var front entry
	share, spent := backgroundBudget/min(len(tasks), maxCatchUps), 0
	p.tickedAt = p.now
	for _, c := range tasks {
		if spent+share > backgroundBudget {
			p.tickedAt = 0
			break
		}
		budget := share
		if p.pacer.paused != nil {
			budget /= pausedShare
		}
		if spent += share + p.catchUpCost(c.project); p.format1 {
			budget = 0
		}
		var command state.Command = &state.Tick{Budget: budget}
		if c.subject != "" {
			command = &state.Sweep{Subject: c.subject, Budget: budget}
		}
		c.plannedIn = p.entries + 1
		front.add(state.Encode(p.snapshot.Stamp(c.project), command), c.resultHandler)
	}
	p.commands, p.handlers, p.needed = append(front.commands, p.commands...), append(front.handlers, p.handlers...), true
}

func (p *plan) dueTicks(entryNeeded bool) (due []*tick) {
	if p.ticks == nil {
		p.ticks, p.firstDue = map[string]*tick{}, math.MaxInt64
		for project, at := range p.snapshot.Deadlines() {
			p.setDue(project, at)
		}
	}
	if p.firstDue > p.now || !entryNeeded && p.nextTick() > p.now {
		return nil
	}
	p.firstDue = math.MaxInt64
	for _, t := range p.ticks {
		if p.firstDue = min(p.firstDue, t.due); t.due <= p.now {
			due = append(due, t)
		}
	}
	return due
}

func (t *tick) applied(p *planner, result *state.Result) {
	if due := result.Effects.Due; due != 0 && due <= p.tickedAt {
		p.tickedAt = 0 // it has not finished, so there is no pause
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
		case job.command == nil:
			job.end(nil)
		default:
			p.submit(job)
		}
	}
}

func (*sweep) failed(*planner, error) {}

// catchUpCost is what any of a project's commands may spend on catching up, beyond its estimate.
func (p *plan) catchUpCost(project string) int {
	if !p.format1 {
		return 0
	}
	far, known := p.farBehind[project]
	if !known {
		far = p.queues(project).FarBehind(p.now + lookAheadMillis)
		p.setFarBehind(project, far)
	}
	if far {
		return state.CatchUpWork
	}
	return 0
}

func (p *plan) setFarBehind(project string, far bool) {
	if p.farBehind == nil {
		p.farBehind = map[string]bool{}
	}
	p.farBehind[project] = far
}
