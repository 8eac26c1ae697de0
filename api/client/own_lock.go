package client

import (
	"context"
	"slices"
	"sync"
)

// A handler may end its own lock, by a reply, a batch, a delete or a release. The cluster then reports that lock as lost,
// perhaps before it has answered the call. This file keeps the worker from stopping the handler for that.

// runningJobs holds the jobs of all of a client's workers whose handlers are running, by receipt and by reply address.
type runningJobs struct {
	mu     sync.Mutex
	byName map[string]*job
}

func (r *runningJobs) add(j *job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byName == nil {
		r.byName = map[string]*job{}
	}
	r.byName[j.receipt] = j
	if j.replyTo != "" {
		r.byName[j.replyTo] = j
	}
}

func (r *runningJobs) remove(j *job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byName, j.receipt)
	// A later attempt of the same request may have taken the reply address over.
	if r.byName[j.replyTo] == j {
		delete(r.byName, j.replyTo)
	}
}

// jobKey is the key under which a handler's context holds its job.
type jobKey struct{}

// find returns the jobs that have one of the names as their receipt or reply address. The job of ctx counts too, since a
// handler may call another client than its worker's.
func (r *runningJobs) find(ctx context.Context, names []string) (jobs []*job) {
	if len(names) == 0 {
		return nil
	}
	own, _ := ctx.Value(jobKey{}).(*job)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range names {
		if own != nil && name != "" && (name == own.receipt || name == own.replyTo) {
			jobs = append(jobs, own)
		} else if j := r.byName[name]; j != nil {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// settle makes a call that ends the locks with the given receipts or reply addresses, and tells their jobs of it.
func (r *runningJobs) settle(ctx context.Context, names []string, call func() error) error {
	jobs := r.find(ctx, names)
	for _, j := range jobs {
		j.beginSettling()
	}
	err := call()
	failed := failedReceipts(err)
	for _, j := range jobs {
		j.endSettling(err == nil || len(failed) > 0 && !slices.Contains(failed, j.receipt))
	}
	return err
}

func (j *job) beginSettling() {
	j.worker.mu.Lock()
	defer j.worker.mu.Unlock()
	j.settling++
}

func (j *job) endSettling(succeeded bool) {
	j.worker.mu.Lock()
	defer j.worker.mu.Unlock()
	j.settling--
	if succeeded {
		j.settled = true
		j.lapse.Stop()
	} else {
		j.watched = false // The news of the last watch may have been ignored, so the job needs a new one.
	}
}

// selfSettled reports whether the handler has ended its lock, or is making a call to do so. The caller holds the worker's
// mutex.
func (j *job) selfSettled() bool { return j.settled || j.settling > 0 }
