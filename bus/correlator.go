package bus

import (
	"cmp"
	"slices"
	"sync"

	"github.com/busq/busq/log/problem"
)

// A Correlator joins a reply to the caller that waits for it. A bus request has a waiter for each of its receivers,
// under that receiver's reply_to. The answer to a queued request is stored, so its waiters only need to be woken.
type Correlator struct {
	mu      sync.Mutex
	waiters map[string][]*waiter
}

type waiter struct {
	key string
	// woken is set if Watch made the waiter. Otherwise request and receiver are set.
	woken    chan struct{}
	request  *request
	receiver *destination
}

// A request is a bus request whose asker waits on this node.
type request struct {
	project, subject string
	// index is the request's position in its batch.
	index    int
	finished func(*request, Outcome)

	// The correlator's lock guards the fields below.
	waiters []*waiter
	// receivers counts those that have not dropped out. It is zero unless the request is under way.
	receivers int
	// refusal is the error that the asker gets if all the receivers drop out.
	refusal *problem.Refusal
}

// Watch returns a channel that the next Wake of key closes. The caller calls stop when it is done.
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

// Wake closes the channels of all the callers that watch a key.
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
	if d := w.receiver; d != nil {
		if d.pending == nil {
			d.pending = map[*waiter]struct{}{}
		}
		d.pending[w] = struct{}{}
		d.pendingCount.Add(1)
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
	if d := w.receiver; d != nil {
		delete(d.pending, w)
		d.pendingCount.Add(-1)
	}
}

// begin adds a request's waiters to the table.
func (c *Correlator) begin(r *request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r.receivers = len(r.waiters)
	for _, w := range r.waiters {
		c.add(w)
	}
	for _, w := range r.waiters {
		// The receiver may have ended since the router chose it.
		if w.receiver.ended != nil {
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
	r.finished(r, Outcome{Index: r.index, Response: response, Err: err})
	r.waiters = nil
	r.receivers = 0
	r.refusal = nil
}

// dropOut takes one receiver out of its request. If it was the last, the request fails. The error is
// receiver_busy only if every receiver was busy.
func (c *Correlator) dropOut(w *waiter, why *problem.Refusal) {
	r := w.request
	if r.refusal == nil || r.refusal.Code == problem.CodeReceiverBusy {
		r.refusal = why
	}
	c.remove(w)
	r.receivers--
	if r.receivers == 0 {
		c.finish(r, Response{}, r.refusal)
	}
}

func (c *Correlator) waiterFor(replyTo string) *waiter {
	if waiters := c.waiters[replyTo]; len(waiters) == 1 && waiters[0].request != nil {
		return waiters[0]
	}
	return nil
}

// refuseFor takes a receiver out of a request that it will never be handed.
func (c *Correlator) refuseFor(replyTo string, why *problem.Refusal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if w := c.waiterFor(replyTo); w != nil {
		c.dropOut(w, why)
	}
}

// retire takes a receiver out of all its requests, including those that have chosen it and not yet begun.
func (c *Correlator) retire(receiver *destination, why *problem.Refusal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	receiver.ended = why
	for w := range receiver.pending {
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
		return problem.Refuse(problem.CodeForbidden,
			"this token or this node has broadcasts off, so the reply may not go to another project")
	}
	if reply.Code == "" {
		response := Response{Payload: reply.Payload, Project: caller.Project}
		if r.project == caller.Project {
			response.By = caller.Name
		}
		c.finish(r, response, nil)
		return nil
	}
	detail := cmp.Or(reply.Message, defaultDetails[reply.Code])
	refusal := &problem.Refusal{Code: reply.Code, Detail: detail, Details: reply.Details}
	if reply.Code == problem.CodeRejected {
		c.finish(r, Response{}, refusal)
	} else {
		c.dropOut(w, refusal)
	}
	return nil
}
