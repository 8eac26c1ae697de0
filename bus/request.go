package bus

import (
	"context"
	"slices"
	"time"

	"github.com/busq/busq/log/problem"
)

// A Response is the payload that answered a request, and the project that it came from.
type Response struct {
	Payload []byte
	Project string
	// By is the name of the token that replied. It is empty if that is in another project than the asker.
	By string
}

// A Question is a request's message, and how long its asker waits.
type Question struct {
	Message
	Timeout time.Duration
}

// An Outcome says how one request or reply of a batch ended. Index is its position in the batch.
type Outcome struct {
	Index int
	Response
	Err error
}

// Request asks the subscriptions that take requests, and returns the first payload that one of them replies with. It
// fails as soon as no payload can come.
func (b *Bus) Request(ctx context.Context, caller Caller, m Message, timeout time.Duration) (Response, error) {
	ended := make(chan Outcome, 1)
	free := b.RequestAll(ctx, caller, []Question{{Message: m, Timeout: timeout}}, func(o Outcome) { ended <- o })
	defer free()
	outcome := <-ended
	return outcome.Response, outcome.Err
}

// RequestAll begins requests, in order, and does not wait for them. It calls end once for each, perhaps under a lock, so
// end must not block. The caller calls free after the last request has ended.
func (b *Bus) RequestAll(ctx context.Context, caller Caller, questions []Question, end func(Outcome)) (free func()) {
	requests := make([]request, len(questions))
	asker := caller.owner()
	finished := func(r *request, o Outcome) {
		b.quotas.requests.release(asker, len(r.waiters))
		end(o)
	}
	stops := make([]func() bool, 0, 3)
	// Neighbouring requests that have the same timeout share their encoded deadline, and one timer.
	for next := 0; next < len(questions); {
		first := next
		timeout := questions[first].Timeout
		shared := newSharedFields(caller.Project, timeout)
		for next < len(questions) && questions[next].Timeout == timeout {
			requests[next] = request{index: next, finished: finished}
			if err := b.beginRequest(&requests[next], asker, &questions[next], shared); err != nil {
				end(Outcome{Index: next, Err: err})
			}
			next++
		}
		neighbours := requests[first:next]
		timer := time.AfterFunc(timeout, func() { b.correlator.abandon(neighbours, errTimeout) })
		stops = append(stops, timer.Stop)
	}
	stops = append(stops,
		context.AfterFunc(ctx, func() { b.correlator.abandon(requests, context.Cause(ctx)) }),
		context.AfterFunc(b.ctx, func() { b.correlator.abandon(requests, errClosed) }))
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}

// beginRequest chooses a request's receivers, and asks them.
func (b *Bus) beginRequest(r *request, asker owner, q *Question, shared sharedFields) error {
	matched := b.match(nil, kindRequest, asker.project, &q.Message)
	receivers := b.choose(matched[:0], matched)
	if len(receivers) == 0 {
		return errNoReceiver
	}
	if err := b.quotas.requests.acquire(asker, len(receivers)); err != nil {
		return err
	}
	waiters := make([]*waiter, len(receivers))
	for i, receiver := range receivers {
		waiters[i] = &waiter{key: b.newAddress(replyPrefix), request: r, receiver: receiver}
	}
	r.project = asker.project
	r.subject = q.Subject
	r.waiters = waiters
	b.correlator.begin(r)
	b.sent.Add(1)
	isOwn := func(w *waiter) bool { return w.receiver.project == asker.project }
	isOther := func(w *waiter) bool { return !isOwn(w) }
	if !slices.ContainsFunc(waiters, isOther) {
		b.ask(waiters, q.encode(shared), q.Timeout)
		return nil
	}
	if own := slices.DeleteFunc(slices.Clone(waiters), isOther); len(own) > 0 {
		b.ask(own, q.encode(shared), q.Timeout)
	}
	b.ask(slices.DeleteFunc(slices.Clone(waiters), isOwn), q.encodeAnonymously(shared), q.Timeout)
	return nil
}

// ask takes a request to its receivers, in one frame for each peer.
func (b *Bus) ask(waiters []*waiter, fields []byte, timeout time.Duration) {
	type nodeRecipients struct {
		peer       *peer // nil for this node
		recipients []recipient
	}
	var nodes []nodeRecipients
	for _, w := range waiters {
		at := slices.IndexFunc(nodes, func(node nodeRecipients) bool { return node.peer == w.receiver.peer })
		if at < 0 {
			at = len(nodes)
			nodes = append(nodes, nodeRecipients{peer: w.receiver.peer})
		}
		nodes[at].recipients = append(nodes[at].recipients, recipient{serial: w.receiver.serial, replyTo: w.key})
	}
	for _, node := range nodes {
		f := &requestFrame{fields: fields, timeout: timeout, recipients: node.recipients}
		if node.peer == nil {
			b.acceptRequest(f)
		} else {
			b.sendRequest(node.peer, f)
		}
	}
}

// sendRequest does not wait for room on the link. If there is none, the frame's recipients drop out of the request.
func (b *Bus) sendRequest(p *peer, f *requestFrame) {
	if queued := b.link.Send(p.name, encodeFrame(f)); queued {
		return
	}
	why := errReceiverFull
	if p.ctx.Err() != nil {
		why = errReceiverCutOff
	}
	for _, to := range f.recipients {
		b.correlator.refuseFor(to.replyTo, why)
	}
}

// acceptRequest buffers a request for its receivers on this node. The timeout starts again here, because the clocks of
// two nodes need not agree.
func (b *Bus) acceptRequest(f *requestFrame) {
	deadline := time.Now().Add(f.timeout)
	for _, to := range f.recipients {
		why := errReceiverEnded
		if s := b.subscriptionAt(to.serial); s != nil {
			why = s.offerRequest(&bufferedMessage{fields: f.fields, replyTo: to.replyTo, deadline: deadline})
		}
		if why != nil {
			b.sendRefusal(to.replyTo, why)
		}
	}
	b.shed()
}

// sendRefusal tells an asker that a receiver will not be handed its request. If the link has no room for the refusal,
// the asker times out instead.
func (b *Bus) sendRefusal(replyTo string, why *problem.Refusal) {
	if home, _ := homeOf(replyTo, replyPrefix); home == b.node {
		b.correlator.refuseFor(replyTo, why)
	} else {
		b.link.Send(home, encodeFrame(&refusalFrame{replyTo: replyTo, why: *why}))
	}
}
