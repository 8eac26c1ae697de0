package bus

import (
	"context"
	"slices"
	"time"

	"github.com/busq/busq/log/problem"
)

// A Response is the payload that answered a request, and the project it came from.
type Response struct {
	Payload []byte
	Project string
}

// A Question is a request, and how long its asker waits.
type Question struct {
	Message
	Timeout time.Duration
}

// An Outcome is how one of several requests or replies ended.
type Outcome struct {
	Index int
	Response
	Err error
}

// Request asks the subscriptions that take requests, and returns the first
// payload. It fails as soon as none can come.
func (b *Bus) Request(ctx context.Context, caller Caller, m Message, timeout time.Duration) (Response, error) {
	ended := make(chan Outcome, 1)
	defer b.RequestAll(ctx, caller, []Question{{m, timeout}}, func(o Outcome) { ended <- o })()
	o := <-ended
	return o.Response, o.Err
}

// RequestAll begins requests, in order, and does not wait. It calls end once for
// each, perhaps under a lock, so end must not wait either. Call free after the last.
func (b *Bus) RequestAll(ctx context.Context, caller Caller, questions []Question, end func(Outcome)) (free func()) {
	requests := make([]request, len(questions))
	finished := func(r *request, o Outcome) {
		b.quotas.requests.release(caller.TokenID, len(r.waiters))
		end(o)
	}
	stops := make([]func() bool, 0, 3)
	// Neighbours with one timeout share a stamp and a timer.
	for next := 0; next < len(questions); {
		first, timeout := next, questions[next].Timeout
		for s := newSharedFields(caller.Project, timeout); next < len(questions) && questions[next].Timeout == timeout; next++ {
			r := &requests[next]
			r.index, r.finished = next, finished
			if err := b.begin(r, caller, &questions[next], s); err != nil {
				end(Outcome{Index: next, Err: err})
			}
		}
		neighbours := requests[first:next]
		stops = append(stops, time.AfterFunc(timeout, func() { b.correlator.abandon(neighbours, errTimeout) }).Stop)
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

// begin chooses a request's receivers, and asks them.
func (b *Bus) begin(r *request, caller Caller, q *Question, s sharedFields) error {
	matched := b.match(nil, requested, caller.Project, &q.Message)
	receivers := b.choose(matched[:0], matched)
	if len(receivers) == 0 {
		return errNoReceiver
	}
	if err := b.quotas.requests.acquire(caller.TokenID, len(receivers)); err != nil {
		return err
	}
	waiters := make([]*waiter, len(receivers))
	for i, receiver := range receivers {
		waiters[i] = &waiter{key: b.newAddress(replyPrefix), request: r, receiver: receiver}
	}
	r.project, r.subject, r.waiters = caller.Project, q.Subject, waiters
	b.correlator.begin(r)
	b.sent.Add(1)
	b.ask(waiters, q.encode(s), q.Timeout)
	return nil
}

// ask takes a request to its receivers, in one frame for each peer.
func (b *Bus) ask(waiters []*waiter, fields []byte, timeout time.Duration) {
	type load struct {
		peer    *peer // nil for this node
		tickets []recipient
	}
	var loads []load
	for _, w := range waiters {
		at := slices.IndexFunc(loads, func(l load) bool { return l.peer == w.receiver.peer })
		if at < 0 {
			at, loads = len(loads), append(loads, load{peer: w.receiver.peer})
		}
		loads[at].tickets = append(loads[at].tickets, recipient{w.receiver.serial, w.key})
	}
	for _, l := range loads {
		f := &requestFrame{fields: fields, timeout: timeout, recipients: l.tickets}
		if l.peer == nil {
			b.acceptRequest(f)
		} else if !b.link.Send(l.peer.name, encodeFrame(f)) {
			why := errReceiverFull
			if l.peer.ctx.Err() != nil {
				why = errReceiverCutOff
			}
			for _, t := range l.tickets {
				b.correlator.refuseFor(t.replyTo, why)
			}
		}
	}
}

// acceptRequest buffers a request for its receivers on this node. The timeout
// starts again here, since two nodes' clocks need not agree.
func (b *Bus) acceptRequest(f *requestFrame) {
	deadline := time.Now().Add(f.timeout)
	for _, t := range f.recipients {
		why := errReceiverEnded
		if s := b.subscriptionAt(t.serial); s != nil {
			why = s.offerRequest(&bufferedMessage{fields: f.fields, replyTo: t.replyTo, deadline: deadline})
		}
		if why != nil {
			b.sendRefusal(t.replyTo, why)
		}
	}
	b.shed()
}

// sendRefusal tells an asker that a receiver will not be handed its request. If the
// link has no room for that, the asker times out.
func (b *Bus) sendRefusal(replyTo string, why *problem.Refusal) {
	if home, _ := homeOf(replyTo, replyPrefix); home == b.node {
		b.correlator.refuseFor(replyTo, why)
	} else {
		b.link.Send(home, encodeFrame(&refusalFrame{replyTo, *why}))
	}
}
