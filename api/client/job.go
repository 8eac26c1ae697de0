package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

const (
	defaultGrace = 10 * time.Second
	// stuckAfterGraces is how many times Grace a handler may run after it was told to stop, before it counts as stuck.
	stuckAfterGraces = 6
	// dateResolution is the unit of HTTP's Date header.
	dateResolution = time.Second
	// maxRunMargin is how close to run_until a lost lock counts as lost to max_run. The worker's idea of run_until can be late by
	// dateResolution, and by the time that the lock's answer took to arrive.
	maxRunMargin = 2 * dateResolution
)

// A job is one locked message of a worker, from its lock until its handler returns.
type job struct {
	worker               *worker
	id, receipt, replyTo string
	startedAt            time.Time
	// runUntil is the message's run_until on this machine's clock. It is zero if the attempt has no limit.
	runUntil time.Time

	// ctx is the handler's context.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// lapse ends ctx when the lease could not be renewed in time. That does not prove the lock lost, since a receipt holds
	// until someone else has been given the message. So the worker goes on with the job, and starts no grace.
	lapse *time.Timer

	progress progress

	// The worker's mutex guards the remaining fields.

	// stopCause is why the handler was told to stop: ErrCancelled, ErrLockLost, ErrMaxRun or ErrShutdown.
	stopCause error
	// nextStep is the timer of what comes next if the handler goes on: run_until, the end of its grace, or being stuck.
	nextStep *time.Timer
	// watched means that a watch call has been started for the job.
	watched bool
	// settled means that the handler has ended the lock by a call of its own. settling counts such calls that are under way.
	settled  bool
	settling int
	// givenUp means that the handler outlasted its grace, and stuck that it has outlasted stuckAfterGraces of them.
	givenUp, stuck bool
	returned       bool
}

// newJob returns the job for a message that has just been locked, and adds it to the worker's jobs.
func (w *worker) newJob(message *Message, clock answerClock) *job {
	j := &job{worker: w, id: message.ID, receipt: message.Receipt, replyTo: message.ReplyTo, startedAt: time.Now()}
	j.ctx, j.cancel = context.WithCancelCause(context.WithValue(w.handling, jobKey{}, j))
	w.client.jobs.add(j)
	w.mu.Lock()
	defer w.mu.Unlock()
	j.lapse = time.AfterFunc(w.options.Lease, j.noteLapse)
	if !message.RunUntil.IsZero() {
		j.runUntil = clock.local(message.RunUntil)
		j.nextStep = time.AfterFunc(time.Until(j.runUntil), func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			j.lose()
		})
	}
	w.jobs[j.receipt] = j
	return j
}

// noteLapse ends the handler's context, but not during a call that would finish the job.
func (j *job) noteLapse() {
	j.worker.mu.Lock()
	defer j.worker.mu.Unlock()
	switch {
	case j.settled:
	case j.settling > 0:
		j.lapse.Reset(jobWatchInterval)
	default:
		j.cancel(ErrLockLost)
	}
}

// An answerClock relates the cluster's clock to this machine's, by one answer.
type answerClock struct {
	// date is the answer's Date header, and receivedAt is when that arrived.
	date       string
	receivedAt time.Time
}

// local converts one of the cluster's times to this machine's clock. If the two clocks disagree, the result can be a
// second late, because Date is rounded down.
func (c answerClock) local(at time.Time) time.Time {
	clusterNow := c.receivedAt
	date, err := http.ParseTime(c.date)
	if ahead := c.receivedAt.Sub(date); err == nil && (ahead < 0 || ahead > dateResolution) {
		clusterNow = date
	}
	return c.receivedAt.Add(at.Sub(clusterNow))
}

// endsWithin reports whether the job has a run_until, and whether that has passed or comes within the given time.
func (j *job) endsWithin(margin time.Duration) bool {
	return !j.runUntil.IsZero() && time.Until(j.runUntil) <= margin
}

// stop tells the handler to stop, and starts its grace. Only the first cause counts. The caller holds the worker's mutex.
func (j *job) stop(cause error) {
	if j.stopCause != nil || j.returned {
		return
	}
	j.stopCause = cause
	j.cancel(cause)
	j.setNextStep(j.worker.options.Grace, j.giveUp)
}

// noteCancel is stop for a job that has been cancelled. A handler that is finishing its job is left to do so. The caller holds
// the worker's mutex.
func (j *job) noteCancel() {
	if !j.selfSettled() {
		j.stop(ErrCancelled)
	}
}

// lose is stop for a job whose receipt no longer holds. The caller holds the worker's mutex.
func (j *job) lose() {
	switch {
	case j.selfSettled():
	case j.endsWithin(maxRunMargin):
		j.stop(ErrMaxRun)
	default:
		j.stop(ErrLockLost)
	}
}

// mayHoldLock reports whether nothing is known to have ended the job's lock. The caller holds the worker's mutex.
func (j *job) mayHoldLock() bool {
	return !j.selfSettled() && !errors.Is(j.stopCause, ErrLockLost) && !errors.Is(j.stopCause, ErrMaxRun)
}

func (j *job) setNextStep(after time.Duration, step func()) {
	if j.nextStep != nil {
		j.nextStep.Stop()
	}
	j.nextStep = time.AfterFunc(after, step)
}

// giveUp ends the job of a handler that has outlasted its grace. The worker no longer extends its lock, nor waits for it.
// The handler keeps its slot, because a program may rely on Concurrency to keep its handlers apart.
func (j *job) giveUp() {
	w := j.worker
	w.mu.Lock()
	if j.returned {
		w.mu.Unlock()
		return
	}
	j.givenUp = true
	delete(w.jobs, j.receipt)
	w.client.jobs.remove(j)
	j.setNextStep((stuckAfterGraces-1)*w.options.Grace, j.markStuck)
	cause := j.stopCause
	holdsLock := j.mayHoldLock()
	if errors.Is(cause, ErrShutdown) {
		w.givenUpAtShutdown++
	}
	w.mu.Unlock()

	defer w.running.Done()
	w.reportOn(j.id, fmt.Errorf("its handler is still running %s after it was told to stop: %w", w.options.Grace, cause))
	if holdsLock {
		j.flushProgress()
		options := ReleaseOptions{Reason: cause.Error(), Delay: new(time.Duration(0)), Uncounted: errors.Is(cause, ErrShutdown)}
		w.reportOn(j.id, w.client.Release(context.Background(), options, j.receipt))
	}
	j.endProgress()
}

// markStuck counts the handler as stuck, and ends the worker if such handlers have most of its slots.
func (j *job) markStuck() {
	w := j.worker
	w.mu.Lock()
	defer w.mu.Unlock()
	if j.returned {
		return
	}
	j.stuck = true
	w.stuck++
	if 2*w.stuck > cap(w.slots) {
		w.beginDrain(fmt.Errorf("%w: %d of %d slots have a handler that was told to stop over %s ago; restart the process",
			ErrStuck, w.stuck, cap(w.slots), stuckAfterGraces*w.options.Grace))
	}
}

// noteReturn notes that the handler has returned. From then on, no other goroutine changes stopCause or givenUp.
func (j *job) noteReturn() {
	w := j.worker
	w.mu.Lock()
	defer w.mu.Unlock()
	j.returned = true
	j.lapse.Stop()
	j.cancel(nil)
	if j.nextStep != nil {
		j.nextStep.Stop()
	}
	if j.stuck {
		w.stuck--
	}
	delete(w.jobs, j.receipt)
	w.client.jobs.remove(j)
}
