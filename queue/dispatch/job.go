package dispatch

import (
	"context"

	"github.com/busq/busq/queue/state"
)

// largeWork sets a flow's large commands apart from its small ones.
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

func (c *call) begin(ctx context.Context) { c.ctx, c.done = ctx, make(chan struct{}) }

func (c *call) end(err error) {
	c.ended, c.err = true, err
	close(c.done)
}

// A Job is one command.
type Job struct {
	call
	project, by string
	// command is nil for a job that only waits for its queue to catch up.
	command  []byte
	estimate state.Estimate
	// consumer enters its waitlist as the job enters an entry.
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
		flow = " " + job.by
	}
	if job.estimate.Work > largeWork {
		flow += largeSuffix
	} else {
		p.pacer.noteCall(job.project, job.estimate.Subject)
	}
	p.jobs.push(flowName{job.project, flow}, max(job.estimate.Work, 1), job)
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

func (p *plan) planCommands() {
	var planned []*Job
	p.unfinished = p.jobs.fill(commandBudget, &p.pacer, p.jobCost, func(job *Job) {
		if job.ended {
			return
		}
		p.add(job.command, job)
		planned = append(planned, job)
		if job.estimate.Stalls && p.format1 {
			p.setFarBehind(job.project, true)
		}
		if job.consumer != nil {
			p.enter(job.consumer)
			job.consumer.after, job.consumer = job, nil
		}
	}) || p.unfinished
	for _, job := range planned {
		for _, arrival := range job.estimate.Arrivals {
			p.expect(job.project, arrival)
		}
	}
}

func (p *plan) jobCost(job *Job) int {
	if job.ctx.Err() != nil {
		p.withdrawJob(job, context.Cause(job.ctx))
	}
	if job.ended {
		return 0
	}
	return max(job.estimate.Work, 1) + p.catchUpCost(job.project)
}

func (j *Job) applied(p *planner, result *state.Result) {
	if result.Again {
		p.park(j, result.Behind)
		return
	}
	j.Result, j.command = result, nil
	j.end(nil)
}

func (j *Job) failed(p *planner, err error) { p.withdrawJob(j, err) }
