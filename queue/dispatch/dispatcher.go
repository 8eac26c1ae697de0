package dispatch

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/busq/busq/queue/room"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

const (
	// Past these limits, calls are refused as overloaded. A small command is never refused because of maxPendingBytes.
	maxPendingBytes = 128 << 20
	maxPendingJobs  = 64 << 10
	maxConsumers    = 100_000

	// Patience is how long a call is held beyond its own wait, for memory to come free or for its queue to catch up.
	Patience = 8 * time.Second
	// maxSleep bounds a sleep, since cluster time may drift from the timer that ends it.
	maxSleep = time.Second
	// failurePause follows an entry that failed although the term goes on.
	failurePause = 10 * time.Millisecond
)

// A Log is what a Dispatcher needs of its leader.
type Log interface {
	// Now is cluster time.
	Now() int64
	View(func(Snapshot))
	// Commit appends one entry and returns its commands' results once they can be read.
	Commit(commands [][]byte) ([]*state.Result, error)
	// Applied is called with the results after the callers have been answered.
	Applied([]*state.Result)
}

// A Dispatcher fills the entries of one term of leadership.
type Dispatcher struct {
	pendingBytes, pendingJobs, consumers atomic.Int64

	wake chan struct{}
	// freed means that a memory budget has got bytes back since the last plan.
	freed atomic.Bool

	mutex  sync.Mutex
	inbox  []event
	closed bool
}

// An event is a call's arrival or a change in it. One of job and consumer is set.
type event struct {
	job      *Job
	consumer *Consumer
	// withdrawn ends the call with that error, and waitOver ends a consumer's wait.
	withdrawn error
	waitOver  bool
}

// New returns a dispatcher that takes calls, and holds them until it runs.
func New() *Dispatcher { return &Dispatcher{wake: make(chan struct{}, 1)} }

// Pending returns the bytes of the commands, and the number of the consumers, that have not been answered.
func (d *Dispatcher) Pending() (bytes, consumers int64) {
	return d.pendingBytes.Load(), d.consumers.Load()
}

// MemoryFreed is to be called whenever a consumer's memory budget gets bytes back.
func (d *Dispatcher) MemoryFreed() {
	d.freed.Store(true)
	d.notify()
}

func (d *Dispatcher) notify() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

// post passes an event to the goroutine of Run. It returns false if the term has ended.
func (d *Dispatcher) post(e event) bool {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.closed {
		return false
	}
	d.inbox = append(d.inbox, e)
	if len(d.inbox) == 1 {
		d.notify()
	}
	return true
}

// Do commits a job. If ctx ends before the job is put in an entry, nothing is applied, and after that Do waits to
// learn the outcome.
func (d *Dispatcher) Do(ctx context.Context, job *Job) error {
	bytes := int64(len(job.command))
	jobs := d.pendingJobs.Add(1)
	pending := d.pendingBytes.Add(bytes)
	defer d.pendingJobs.Add(-1)
	defer d.pendingBytes.Add(-bytes)
	if jobs > maxPendingJobs || pending > maxPendingBytes && bytes > room.SmallBytes {
		return raft.ErrOverloaded
	}
	job.begin(ctx)
	if !d.post(event{job: job}) {
		return raft.ErrNotLeader
	}
	select {
	case <-job.done:
	case <-ctx.Done():
		d.post(event{job: job, withdrawn: context.Cause(ctx)})
		<-job.done
	}
	return job.err
}

// Serve waits up to wait for a consumer to be handed something. A job given as first is committed before that, in
// the same entry if there are messages, and has its Result if it was applied.
func (d *Dispatcher) Serve(ctx context.Context, first *Job, c *Consumer, wait time.Duration) error {
	defer d.consumers.Add(-1)
	consumers := d.consumers.Add(1)
	if consumers > maxConsumers {
		return raft.ErrOverloaded
	}
	c.begin(ctx)
	c.expired = wait == 0
	started := time.Now()
	if first == nil {
		if !d.post(event{consumer: c}) {
			return raft.ErrNotLeader
		}
		return d.await(c, wait, Patience)
	}
	first.consumer = c
	err := d.Do(ctx, first)
	if err == nil {
		if wait > 0 {
			wait = max(wait-time.Since(started), 1)
		}
		// The job has been applied, so the call can no longer be refused as if nothing had changed. It waits its turn,
		// however long that takes.
		return d.await(c, wait, 0)
	}
	if first.ended {
		// The job's failure is the call's, unless the consumer was served while the job was held up.
		if failure := d.withdraw(c, err); c.Result != nil || errors.Is(failure, raft.ErrOutcomeUnknown) {
			err = raft.ErrOutcomeUnknown
		}
		c.Grant.Release()
	}
	return err
}

// await waits for a consumer's answer. After wait, it tells the planner that an empty answer will do. After grace more,
// it withdraws the consumer as overloaded. A duration of zero skips that step.
func (d *Dispatcher) await(c *Consumer, wait, grace time.Duration) error {
	var timeout <-chan time.Time
	if wait+grace > 0 {
		timeout = time.After(cmp.Or(wait, grace))
	}
	select {
	case <-c.done:
		return c.err
	case <-c.ctx.Done():
		return d.withdraw(c, context.Cause(c.ctx))
	case <-timeout:
	}
	if wait == 0 {
		return d.withdraw(c, raft.ErrOverloaded)
	}
	d.post(event{consumer: c, waitOver: true})
	return d.await(c, 0, grace)
}

func (d *Dispatcher) withdraw(c *Consumer, cause error) error {
	d.post(event{consumer: c, withdrawn: cause})
	<-c.done
	return c.err
}

// Run fills entries until ctx ends, and then ends every call with raft.ErrNotLeader.
func (d *Dispatcher) Run(ctx context.Context, log Log) {
	p := newPlanner()
	timer := time.NewTimer(0)
	defer func() { // This runs even if a failing disk ends the goroutine.
		d.drainInbox(p, true)
		p.abort(raft.ErrOutcomeUnknown, raft.ErrNotLeader)
	}()
	for ctx.Err() == nil {
		d.drainInbox(p, false)
		var e *entry
		log.View(func(snapshot Snapshot) { e = p.plan(snapshot, log.Now()) })
		if !e.needed {
			if !e.unfinished {
				d.sleep(ctx, timer, time.Duration(min(p.nextDue()-log.Now(), maxSleep.Milliseconds()))*time.Millisecond)
			}
			continue
		}
		results, err := log.Commit(e.commands)
		if err != nil {
			p.abort(err, raft.ErrNotLeader)
			p = newPlanner()
			// The entry may yet be applied, so the next plan needs the state after a later one.
			for ctx.Err() == nil && err != nil {
				d.sleep(ctx, timer, failurePause)
				_, err = log.Commit(nil)
			}
			continue
		}
		p.applied(results)
		log.Applied(results)
	}
}

func (d *Dispatcher) sleep(ctx context.Context, timer *time.Timer, duration time.Duration) {
	timer.Reset(duration)
	select {
	case <-d.wake:
	case <-timer.C:
	case <-ctx.Done():
	}
}

// drainInbox passes what has happened since the last entry to the planner.
func (d *Dispatcher) drainInbox(p *planner, last bool) {
	d.mutex.Lock()
	events := d.inbox
	d.inbox = make([]event, 0, min(len(events), commandBudget))
	d.closed = last
	d.mutex.Unlock()
	for _, e := range events {
		switch {
		case e.job != nil && e.withdrawn != nil:
			p.withdrawJob(e.job, e.withdrawn)
		case e.job != nil:
			p.submit(e.job)
		case e.withdrawn != nil:
			p.finish(e.consumer, e.withdrawn)
		case e.waitOver:
			p.expire(e.consumer)
		default:
			p.arrive(e.consumer)
		}
	}
	if freed := d.freed.Swap(false); freed {
		p.memoryFreed()
	}
}
