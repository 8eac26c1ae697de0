package bus

import (
	"cmp"
	"slices"
	"sync"

	"github.com/busq/busq/log/problem"
)

// A Correlator joins a reply to the caller that waits for it. A bus request has
// a waiter for each of its receivers, under that receiver's reply_to. The answer
// to a queued request is stored, so its waiters only need waking.
type Correlator struct {
	mu      sync.Mutex
	waiters map[string][]*waiter
}

type waiter struct {
	key string
	// A watcher has woken, and a bus request's waiters have the other two.
	woken    chan struct{}
	request  *request
	receiver *route
}

// A request is a bus request whose asker waits on this node.
type request struct {
	project, subject string
	index            int
	finished         func(*request, Outcome)

	// These are under the correlator's lock.
	waiters   []*waiter
	receivers int              // those that have not dropped out; 0 unless the request is under way
	refusal   *problem.Refusal // why they dropped out
}

// Watch returns a channel that the next Wake of key closes. Call stop when done.
func (c *Correlator) Watch(key string) (woken <-chan struct{}, stop func()) {
	w := &waiter{key: key, woken: make(chan struct{})}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.add(w)
	return w.woken, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.remove(w)
	}
}

// Wake wakes all who watch key.
func (c *Correlator) Wake(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range c.waiters[key] {
		close(w.woken)
	}
	delete(c.waiters, key)
}

func (c *Correlator) add(w *waiter) {
	if c.waiters == nil {
		c.waiters = map[string][]*waiter{}
	}
	c.waiters[w.key] = append(c.waiters[w.key], w)
	if r := w.receiver; r != nil {
		if r.pending == nil {
			r.pending = map[*waiter]struct{}{}
		}
		r.pending[w] = struct{}{}
		r.pendingCount.Add(1)
	}
}

func (c *Correlator) remove(w *waiter) {
	waiters := c.waiters[w.key]
	at := slices.Index(waiters, w)
	switch {
	case at < 0:
		return
	case len(waiters) == 1:
		delete(c.waiters, w.key)
	default:
		c.waiters[w.key] = slices.Delete(waiters, at, at+1)
	}
	if r := w.receiver; r != nil {
		delete(r.pending, w)
		r.pendingCount.Add(-1)
	}
}

// begin files a request's waiters.
func (c *Correlator) begin(r *request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r.receivers = len(r.waiters)
	for _, w := range r.waiters {
		c.add(w)
	}
	for _, w := range r.waiters {
		if w.receiver.ended != nil { // since the router chose it
			c.dropOut(w, w.receiver.ended)
		}
	}
}

// abandon ends those of the requests that are under way.
func (c *Correlator) abandon(requests []request, why error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range requests {
		if r := &requests[i]; r.receivers > 0 {
			c.finish(r, Response{}, why)
		}
	}
}

func (c *Correlator) finish(r *request, response Response, err error) {
	for _, w := range r.waiters {
		c.remove(w)
	}
	r.finished(r, Outcome{r.index, response, err})
	r.waiters, r.receivers, r.refusal = nil, 0, nil
}

// dropOut takes one receiver out of its request. If it was the last, the request
// fails: as busy only if all were.
func (c *Correlator) dropOut(w *waiter, why *problem.Refusal) {
	r := w.request
	if r.refusal == nil || r.refusal.Code == problem.CodeReceiverBusy {
		r.refusal = why
	}
	c.remove(w)
	if r.receivers--; r.receivers == 0 {
		c.finish(r, Response{}, r.refusal)
	}
}

func (c *Correlator) waiterFor(replyTo string) *waiter {
	if waiters := c.waiters[replyTo]; len(waiters) == 1 && waiters[0].request != nil {
		return waiters[0]
	}
	return nil
}

// refuseFor drops out a receiver that will never be handed its request.
func (c *Correlator) refuseFor(replyTo string, why *problem.Refusal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if w := c.waiterFor(replyTo); w != nil {
		c.dropOut(w, why)
	}
}

// retire drops a receiver out of all its requests, present and to come.
func (c *Correlator) retire(r *route, why *problem.Refusal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r.ended = why
	for w := range r.pending {
		c.dropOut(w, why)
	}
}

// answer gives a receiver's reply to its request.
func (c *Correlator) answer(caller Caller, replyTo string, reply Reply) *problem.Refusal {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.waiterFor(replyTo)
	if w == nil || w.receiver.project != caller.Project {
		return errRequestGone
	}
	r := w.request
	if !caller.Receive.Allows(r.subject) {
		return problem.Refuse(problem.CodeForbidden, "this token may not receive from the request's subject, so it may not reply")
	}
	if !caller.Broadcasts && r.project != caller.Project {
		return problem.Refuse(problem.CodeForbidden, "this token has broadcasts off, so it may not reply to another project")
	}
	if reply.Code == "" {
		c.finish(r, Response{Payload: reply.Payload, Project: caller.Project}, nil)
		return nil
	}
	refusal := &problem.Refusal{Code: reply.Code, Detail: cmp.Or(reply.Message, defaultDetails[reply.Code]), Details: reply.Details}
	if reply.Code == problem.CodeRejected {
		c.finish(r, Response{}, refusal)
	} else {
		c.dropOut(w, refusal)
	}
	return nil
}
