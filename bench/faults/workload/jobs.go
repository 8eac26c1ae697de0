package lanes

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/history"
	"github.com/busq/busq/bench/faults/internal/judge"
	"github.com/busq/busq/bench/harness/rest"
)

// The search for an order is exponential in the calls of unknown outcome, so a lane stops at either limit.
const maxJobCalls, maxJobUnknowns = 120, 3

type jobs struct {
	judge.Jobs
	lane     *Lane
	unknowns int
	// held are the receipts that nobody has used.
	held []heldJob
}

type heldJob struct{ name, receipt string }

func newJobs(l *Lane) feature {
	return &jobs{lane: l, Jobs: judge.Jobs{MaxLocked: pick(l.random, 0, 1, 2, 3)}}
}

func (j *jobs) run(ctx context.Context) error {
	policy := wire.Policy{MaxLocked: new(int64(j.MaxLocked)), MaxPayload: new(int64(wire.MaxQueuePayloadBytes))}
	if err := j.lane.setRule(ctx, "policies", "q", policy); err != nil {
		return err
	}
	return j.lane.race(ctx, pick(j.lane.random, 5*time.Millisecond, 200*time.Millisecond), j.step, j.step, j.step)
}

func (j *jobs) finish(ctx context.Context) error { return j.peek(ctx, j.lane.insistentClient()) }

func (j *jobs) step(ctx context.Context, c *client) error {
	j.lane.mu.Lock()
	full := len(j.Calls) >= maxJobCalls || j.unknowns >= maxJobUnknowns
	j.lane.mu.Unlock()
	if full {
		return nil
	}
	return pick(c.random, j.push, j.push, j.push, j.lock, j.lock, j.lock, j.settle, j.settle, j.settle, j.settle, j.peek, j.redrive)(ctx, c)
}

// note leaves out a call that was refused. Should it take effect all the same, nothing in the history explains it.
func (j *jobs) note(call judge.JobCall) {
	j.lane.mu.Lock()
	defer j.lane.mu.Unlock()
	if call.Outcome != judge.Refused {
		j.Calls = append(j.Calls, call)
	}
	if call.Outcome == judge.Unknown {
		j.unknowns++
	}
}

func (j *jobs) choose(c *client) judge.Job {
	kind := pick(c.random, judge.Text, judge.Bytes)
	if c.random.IntN(50) == 0 {
		kind = judge.LargeBytes
	}
	job := judge.Job{Name: j.lane.unique(kind), Entity: pick(c.random, "", "a", "a", "a+b@c", "温度"), Priority: pick(c.random, 0, 0, 0, 4, 9)}
	if job.Entity != "" {
		job.IfWaiting = pick(c.random, "", wire.IfWaitingAdd, wire.IfWaitingKeep, wire.IfWaitingReplace)
	}
	return job
}

func (j *jobs) push(ctx context.Context, c *client) (err error) {
	call, batch := judge.JobCall{Verb: history.Push}, wire.Batch{}
	for range 1 + c.random.IntN(3) {
		job := j.choose(c)
		draft := j.lane.draft("q", job.Name)
		draft.Entity, draft.Priority, draft.IfWaiting = job.Entity, job.Priority, job.IfWaiting
		call.Jobs, batch.Messages = append(call.Jobs, job), append(batch.Messages, draft)
	}
	if len(call.Jobs) > 1 {
		call.Call, err = c.call(ctx, c.sometimesKeyed(rest.Post("/v1/queues", batch)), &call.Pushed)
	} else {
		var pushed wire.Pushed
		call.Call, err = c.call(ctx, c.sometimesKeyed(j.single(call.Jobs[0])), &pushed)
		if call.Pushed = (wire.PushedBatch{IDs: []string{pushed.ID}, Replaced: pushed.Replaced}); pushed.Kept {
			call.Pushed.Kept = []int{0}
		}
	}
	j.note(call)
	return err
}

// single has the options in its query, and the payload as its body.
func (j *jobs) single(job judge.Job) rest.Request {
	query, body := url.Values{"priority": {strconv.Itoa(job.Priority)}}, any(job.Name)
	if job.Entity != "" {
		query.Set("entity", job.Entity)
		query.Set("if_waiting", string(cmp.Or(job.IfWaiting, wire.IfWaitingAdd)))
	}
	if bytes := judge.Payload(job.Name); bytes != nil {
		query.Set("binary", "true")
		body = bytes
	}
	return rest.Post(j.lane.path("q")+"/messages?"+query.Encode(), body)
}

func (j *jobs) lock(ctx context.Context, c *client) (err error) {
	call := judge.JobCall{Verb: history.Lock, Max: 1 + c.random.IntN(3)}
	var locked wire.Messages
	if call.Call, err = c.call(ctx, rest.Post(fmt.Sprintf("%s/lock?max=%d&lease=1h", j.lane.path("q"), call.Max), nil), &locked); err != nil {
		return err
	}
	if call.Messages, err = identify(locked.Messages); err != nil {
		return err
	}
	j.note(call)
	for i, m := range locked.Messages {
		record(j.lane, &j.held, heldJob{call.Messages[i].Name, m.Receipt})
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

	call := judge.JobCall{Verb: pick(c.random, history.Delete, history.Release), Name: held.name}
	call.Dead = call.Verb == history.Release && c.random.IntN(3) == 0
	call.Call, err = c.call(ctx, rest.Post("/v1/locks/"+string(call.Verb), wire.Release{Receipts: []string{held.receipt}, Dead: call.Dead}), nil)
	if j.note(call); call.Outcome == judge.Refused {
		record(j.lane, &j.held, held)
	}
	return err
}

func (j *jobs) redrive(ctx context.Context, c *client) error {
	call, err := c.call(ctx, rest.Post(j.lane.path("q")+"/redrive", nil), nil)
	j.note(judge.JobCall{Call: call, Verb: history.Redrive})
	return err
}

// peek leaves out a read of several pages, which is not one step.
func (j *jobs) peek(ctx context.Context, c *client) error {
	var page wire.MessagePage
	call, err := c.call(ctx, rest.Get(j.lane.path("q")+"/messages?max=1000"), &page)
	if call.Outcome != judge.Answered || page.Next != nil {
		return err
	}
	messages, err := identify(page.Messages)
	j.note(judge.JobCall{Call: call, Verb: history.Peek, Messages: messages})
	return err
}
