package workload

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/check"
	"github.com/busq/busq/bench/harness/rest"
)

const maxJobCalls = 120

// A jobs lane uses entities, priorities, if_waiting and max_locked on one queue.
type jobs struct {
	check.Jobs
	lane     *Lane
	unknowns int
	// held are the receipts that nobody has used.
	held []heldJob
}

type heldJob struct{ name, receipt string }

func newJobs(l *Lane) (script, check.History) {
	j := &jobs{lane: l, Jobs: check.Jobs{MaxLocked: pick(l.random, 0, 1, 2, 3)}}
	return j, &j.Jobs
}

func (j *jobs) race(ctx context.Context) error {
	policy := wire.Policy{MaxLocked: new(int64(j.MaxLocked)), MaxPayload: new(int64(wire.MaxQueuePayloadBytes))}
	if err := j.lane.setPolicy(ctx, "q", policy); err != nil {
		return err
	}
	return j.lane.race(ctx, pick(j.lane.random, 5*time.Millisecond, 200*time.Millisecond), j.step, j.step, j.step)
}

func (j *jobs) finish(ctx context.Context) error { return j.peek(ctx, j.lane.retryingClient()) }

func (j *jobs) step(ctx context.Context, c *client) error {
	j.lane.mu.Lock()
	full := len(j.Calls) >= maxJobCalls || j.unknowns >= maxUnknowns
	j.lane.mu.Unlock()
	if full {
		return errHistoryFull
	}
	next := pick(c.random, j.push, j.push, j.push, j.lock, j.lock, j.lock, j.settle, j.settle, j.settle, j.settle, j.peek,
		j.redrive)
	return next(ctx, c)
}

// note records a call unless it was refused. If a refused call takes effect anyway, nothing in the history explains that.
func (j *jobs) note(call check.JobCall) {
	j.lane.mu.Lock()
	defer j.lane.mu.Unlock()
	if call.Outcome != check.Refused {
		j.Calls = append(j.Calls, call)
	}
	if call.Outcome == check.Unknown {
		j.unknowns++
	}
}

func (j *jobs) choose(c *client) check.Job {
	kind := pick(c.random, check.Text, check.Bytes)
	if c.random.IntN(50) == 0 {
		kind = check.LargeBytes
	}
	job := check.Job{
		Name: j.lane.unique(kind), Entity: pick(c.random, "", "a", "a", "a+b@c", "温度"), Priority: pick(c.random, 0, 0, 0, 4, 9),
	}
	if job.Entity != "" {
		job.IfWaiting = pick(c.random, "", wire.IfWaitingAdd, wire.IfWaitingKeep, wire.IfWaitingReplace)
	}
	return job
}

func (j *jobs) push(ctx context.Context, c *client) (err error) {
	call := check.JobCall{Verb: check.VerbPush}
	batch := wire.Batch{}
	for range 1 + c.random.IntN(3) {
		job := j.choose(c)
		draft := j.lane.draft("q", job.Name)
		draft.Entity = job.Entity
		draft.Priority = job.Priority
		draft.IfWaiting = job.IfWaiting
		call.Jobs = append(call.Jobs, job)
		batch.Messages = append(batch.Messages, draft)
	}
	if len(call.Jobs) > 1 {
		call.Call, err = c.call(ctx, c.sometimesKeyed(rest.Post("/v1/queues", batch)), &call.Pushed)
	} else {
		var pushed wire.Pushed
		call.Call, err = c.call(ctx, c.sometimesKeyed(j.single(call.Jobs[0])), &pushed)
		call.Pushed = (wire.PushedBatch{IDs: []string{pushed.ID}, Replaced: pushed.Replaced})
		if pushed.Kept {
			call.Pushed.Kept = []int{0}
		}
	}
	j.note(call)
	return err
}

// single returns a push of one job, with the options in the query and the payload as the body.
func (j *jobs) single(job check.Job) rest.Request {
	query := url.Values{"priority": {strconv.Itoa(job.Priority)}}
	body := any(job.Name)
	if job.Entity != "" {
		query.Set("entity", job.Entity)
		query.Set("if_waiting", string(cmp.Or(job.IfWaiting, wire.IfWaitingAdd)))
	}
	if bytes := check.Payload(job.Name); bytes != nil {
		query.Set("binary", "true")
		body = bytes
	}
	return rest.Post(j.lane.path("q")+"/messages?"+query.Encode(), body)
}

func (j *jobs) lock(ctx context.Context, c *client) (err error) {
	call := check.JobCall{Verb: check.VerbLock, Max: 1 + c.random.IntN(3)}
	var locked wire.Messages
	call.Call, err = c.call(ctx, rest.Post(fmt.Sprintf("%s/lock?max=%d&lease=1h", j.lane.path("q"), call.Max), nil), &locked)
	if err != nil {
		return err
	}
	call.Messages, err = identify(locked.Messages)
	if err != nil {
		return err
	}
	j.note(call)
	for i, m := range locked.Messages {
		record(j.lane, &j.held, heldJob{name: call.Messages[i].Name, receipt: m.Receipt})
	}
	return nil
}

func (j *jobs) settle(ctx context.Context, c *client) (err error) {
	j.lane.mu.Lock()
	if len(j.held) == 0 {
		j.lane.mu.Unlock()
		return nil
	}
	held := j.held[0]
	j.held = j.held[1:]
	j.lane.mu.Unlock()

	call := check.JobCall{Verb: pick(c.random, check.VerbDelete, check.VerbRelease), Name: held.name}
	call.Dead = call.Verb == check.VerbRelease && c.random.IntN(3) == 0
	call.Call, err = c.call(ctx, rest.Post("/v1/locks/"+string(call.Verb), wire.Release{
		Receipts: []string{held.receipt}, Dead: call.Dead,
	}), nil)
	j.note(call)
	if call.Outcome == check.Refused {
		record(j.lane, &j.held, held)
	}
	return err
}

func (j *jobs) redrive(ctx context.Context, c *client) error {
	call, err := c.call(ctx, rest.Post(j.lane.path("q")+"/redrive", nil), nil)
	j.note(check.JobCall{Call: call, Verb: check.VerbRedrive})
	return err
}

// peek records a read of the queue, unless it took several pages and so was not one atomic step.
func (j *jobs) peek(ctx context.Context, c *client) error {
	var page wire.MessagePage
	call, err := c.call(ctx, rest.Get(j.lane.path("q")+"/messages?max=1000"), &page)
	if call.Outcome != check.Answered || page.Next != nil {
		return err
	}
	messages, err := identify(page.Messages)
	j.note(check.JobCall{Call: call, Verb: check.VerbPeek, Messages: messages})
	return err
}
