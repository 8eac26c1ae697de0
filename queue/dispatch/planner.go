// Package dispatch decides what goes in each log entry.
//
// An entry has three parts, each with a budget of work: catching up with time, callers' commands, and hand-outs.
// Hand-outs come last, so that they can deliver what the same entry pushes. What does not fit waits its turn.
//
// A planner does the deciding. It has no goroutine, lock or clock, and one entry at a time is planned, committed
// and applied. A Dispatcher runs one for a term of leadership. Nothing here needs to outlive the term: the state
// machine enforces every rule, and the planner only avoids asking in vain.
package dispatch

import (
	"container/list"

	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/queue/state"
)

// The budgets of one entry, in the units of state.Estimate. Together they take about 20 ms to apply.
const (
	backgroundBudget = 256
	commandBudget    = 512
	handOutBudget    = 512
)

// A Snapshot is the state after the last entry.
type Snapshot interface {
	// Read returns a project's queues at a cluster time.
	Read(project string, now int64) Queues
	// Deadlines returns when each project next needs a tick.
	Deadlines() map[string]int64
	// Stamp returns the stamp of a command that nobody asked for.
	Stamp(project string) state.Stamp
	Format() int
}

// Queues is the part of a state.View that planning needs.
type Queues interface {
	Supply(subject string) state.Supply
	Search(pattern, after string, priority, limit, passes int) (subjects []string, next string)
	Priorities() uint16
	Overdue(pattern string, through int64) (subject string)
	RepeatBytes(hashed []byte) int
	FarBehind(through int64) bool
}

type queueName struct{ project, subject string }

type planner struct {
	// entries counts those that have been applied.
	entries uint64
	// current is the entry being planned or committed.
	current *entry

	jobs fairQueue[*Job]
	background
	waitlists
	rates rateTimers
	pacer pacer
}

func newPlanner() *planner {
	return &planner{
		background: background{sweeps: map[queueName]*sweep{}, stalled: map[queueName]bool{}},
		waitlists:  waitlists{projects: map[waitlistScope]*waitlistTrie{}, byKey: map[keyName]*Consumer{}, idle: list.New()},
	}
}

// An entry is a plan for one log entry.
type entry struct {
	commands [][]byte
	handlers []resultHandler
	// needed is set if the entry is to be committed, even with no commands. unfinished means that there is
	// more to plan without waiting for anything.
	needed, unfinished bool
}

// A resultHandler is what follows from one command's result, or from the entry's failure.
type resultHandler interface {
	applied(*planner, *state.Result)
	failed(*planner, error)
}

// A plan is an entry being filled.
type plan struct {
	*planner
	entry
	snapshot Snapshot
	now      int64
	// format1 means that format 1 is in force, in which a command has no budget of its own, and a hand-out no bound in bytes.
	format1 bool

	views     map[string]Queues
	farBehind map[string]bool
	supplies  map[queueName]*state.Supply
}

func (p *planner) plan(snapshot Snapshot, now int64) *entry {
	next := &plan{planner: p, snapshot: snapshot, now: now, format1: snapshot.Format() == pack.Version}
	p.current = &next.entry
	p.pacer.weigh(now)
	next.freeRates()
	next.answerExpired()
	next.enterArrived()
	next.planCommands()
	next.planHandOuts()
	next.planBackground()
	next.unfinished = next.unfinished || len(p.needSearch) > 0 || p.pacer.paused == nil && (!p.jobs.empty() || !p.queued.empty())
	if next.needed {
		p.pacer.plannedAt = now
	}
	return &next.entry
}

func (e *entry) add(command []byte, then resultHandler) {
	e.commands, e.handlers, e.needed = append(e.commands, command), append(e.handlers, then), true
}

func (p *plan) queues(project string) Queues {
	view := p.views[project]
	if view == nil {
		if p.views == nil {
			p.views = map[string]Queues{}
		}
		view = p.snapshot.Read(project, p.now)
		p.views[project] = view
	}
	return view
}

// supply is what a queue will have once the commands planned so far are applied, as far as can be told.
func (p *plan) supply(name queueName) *state.Supply {
	supply := p.supplies[name]
	if supply == nil {
		if p.supplies == nil {
			p.supplies = map[queueName]*state.Supply{}
		}
		supply = new(p.queues(name.project).Supply(name.subject))
		p.supplies[name] = supply
	}
	return supply
}

// applied takes the results of the current entry's commands.
func (p *planner) applied(results []*state.Result) {
	e := p.current
	p.entries, p.current = p.entries+1, nil
	for i, result := range results {
		e.handlers[i].applied(p, result)
		p.noteDue(&result.Effects)
		p.noteOffers(&result.Effects)
	}
}

// abort ends every call: those in the current entry with its failure, and the rest with another error.
// The planner is of no use afterwards.
func (p *planner) abort(failure, others error) {
	if p.current != nil {
		for _, step := range p.current.handlers {
			step.failed(p, failure)
		}
	}
	for _, job := range p.jobs.all() {
		p.withdrawJob(job, others)
	}
	for _, s := range p.sweeps {
		for _, job := range s.jobs {
			p.withdrawJob(job, others)
		}
	}
	for _, c := range p.consumers() {
		p.finish(c, others)
	}
}
