package dispatch

import (
	"context"

	"github.com/busq/busq/queue/state"
)

// A queue's commands of more than largeWork are a flow of their own, whose name ends in largeSuffix. Its small commands
// can then pass them.
const (
	largeWork   = 16
	largeSuffix = " large"
)

// A call is what jobs and consumers share.
type call struct {
	ctx   context.Context
	done  chan struct{}
	ended bool
	// Result is set if the call was applied. A consumer that is given nothing has none.
	Result *state.Result
	err    error
}

func (c *call) begin(ctx context.Context) {
	c.ctx = ctx
	c.done = make(chan struct{})
}

func (c *call) end(err error) {
	c.ended = true
	c.err = err
	close(c.done)
}

// A Job is one command.
type Job struct {
	call
	project, by string
	// command is nil for a job that only waits for its queue to catch up.
	command  []byte
	estimate state.Estimate
	// consumer, if set, joins its waitlist when the job is put in an entry.
	consumer *Consumer
}

// NewJob encodes a command.
func NewJob(stamp state.Stamp, command state.Command, estimate state.Estimate) *Job {
	job := &Job{project: stamp.Project, by: stamp.By, command: state.Encode(stamp, command), estimate: estimate}
	job.estimate.Work = max(job.estimate.Work, state.LogWork(len(job.command)))
	return job
}

// CatchUp returns a job that ends once a queue has been brought up to the time of some entry. All such jobs of a
// queue share the work.
func CatchUp(project, subject string) *Job {
	return &Job{project: project, estimate: state.Estimate{Subject: subject}}
}

// Command returns the job's bytes.
func (j *Job) Command() []byte { return j.command }

// submit puts a job in line for an entry.
func (p *planner) submit(job *Job) {
	if job.command == nil {
		p.park(job, job.estimate.Subject)
		return
	}
	if job.consumer != nil {
		p.pacer.noteCall(job.project, job.consumer.Pattern)
	}
	flow := job.estimate.Subject
	if flow == "" {
		flow = " " + job.by // No subject starts with a space, so this is the token's own flow.
	}
	if job.estimate.Work > largeWork {
		flow += largeSuffix
	} else {
		p.pacer.noteCall(job.project, job.estimate.Subject)
	}
	p.jobs.push(flowName{project: job.project, name: flow}, max(job.estimate.Work, 1), job)
}

// withdrawJob ends a job that is in no entry. It is passed over when its turn comes.
func (p *planner) withdrawJob(job *Job, cause error) {
	if job.ended {
		return
	}
	job.command = nil
	job.end(cause)
	if job.consumer != nil {
		p.finish(job.consumer, cause)
	}
}

// planCommands fills the entry's budget for callers' commands.
func (p *plan) planCommands() {
	var planned []*Job
	full := p.jobs.fill(commandBudget, &p.pacer, p.jobCost, func(job *Job) {
		if job.ended {
			return
		}
		p.add(job.command, job)
		planned = append(planned, job)
		if job.consumer != nil {
			p.enter(job.consumer)
			job.consumer.after = job
			job.consumer = nil
		}
	})
	p.unfinished = p.unfinished || full
	for _, job := range planned {
		for _, arrival := range job.estimate.Arrivals {
			p.expect(job.project, arrival)
		}
	}
}

// jobCost returns a job's work. It first withdraws a job whose caller has gone.
func (p *plan) jobCost(job *Job) int {
	if job.ctx.Err() != nil {
		p.withdrawJob(job, context.Cause(job.ctx))
	}
	if job.ended {
		return 0
	}
	return max(job.estimate.Work, 1)
}

func (j *Job) applied(p *planner, result *state.Result) {
	if result.Again {
		p.park(j, result.Behind)
		return
	}
	j.Result = result
	j.command = nil
	j.end(nil)
}

func (j *Job) failed(p *planner, err error) { p.withdrawJob(j, err) }
