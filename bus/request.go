package bus

import (
	"context"
	"slices"
	"time"
)

// A Response is the payload that answered a request, and the project it came from.
type Response struct {
	Payload []byte
	Project string
}

// A Reply is a receiver's answer: a Payload, or else an error.
type Reply struct {
	Payload []byte
	// Code is rejected, no_reply or receiver_busy.
	Code, Message string
	Details       []byte
}

// Request asks the subscriptions that take requests, and returns the first
// payload. It fails as soon as none can come.
func (b *Bus) Request(ctx context.Context, caller Caller, m Message, timeout time.Duration) (Response, error) {
	matched := b.match(nil, requested, caller.Project, &m)
	receivers := b.choose(matched[:0], matched)
	if len(receivers) == 0 {
		return Response{}, errNoReceiver
	}
	if err := b.quotas.requests.claim(caller.TokenID, len(receivers)); err != nil {
		return Response{}, err
	}
	defer b.quotas.requests.release(caller.TokenID, len(receivers))

	r := &request{project: caller.Project, subject: m.Subject, woken: make(chan struct{}), waiters: make([]*waiter, len(receivers))}
	for i, receiver := range receivers {
		r.waiters[i] = &waiter{key: b.newAddress(replyPrefix), woken: r.woken, request: r, receiver: receiver}
	}
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	b.correlator.begin(r)
	b.sent.Add(1)
	b.ask(r, m.encode(newStamp(caller.Project, timeout)), timeout)

	var err error
	select {
	case <-r.woken:
	case <-timer.C:
		err = errTimeout
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-b.life.Done():
		err = errClosed
	}
	switch {
	case err != nil && b.correlator.abandon(r):
		return Response{}, err
	case r.refusal != nil:
		return Response{}, r.refusal
	default:
		return r.response, nil
	}
}

// ask takes a request to its receivers, in one frame for each peer.
func (b *Bus) ask(r *request, fields []byte, timeout time.Duration) {
	type load struct {
		peer    *peer // nil for this node
		tickets []ticket
	}
	var loads []load
	for _, w := range r.waiters {
		at := slices.IndexFunc(loads, func(l load) bool { return l.peer == w.receiver.peer })
		if at < 0 {
			at, loads = len(loads), append(loads, load{peer: w.receiver.peer})
		}
		loads[at].tickets = append(loads[at].tickets, ticket{w.receiver.serial, w.key})
	}
	for _, l := range loads {
		f := &requestFrame{fields: fields, timeout: timeout, tickets: l.tickets}
		if l.peer == nil {
			b.acceptRequest(f)
		} else if !b.link.Send(l.peer.name, encodeFrame(f)) {
			why := errReceiverFull
			if l.peer.ctx.Err() != nil {
				why = errReceiverCutOff
			}
			for _, t := range l.tickets {
				b.correlator.excuse(t.replyTo, why)
			}
		}
	}
}

// acceptRequest buffers a request for its receivers on this node. The timeout
// starts again here, since two nodes' clocks need not agree.
func (b *Bus) acceptRequest(f *requestFrame) {
	deadline := time.Now().Add(f.timeout)
	for _, t := range f.tickets {
		why := errReceiverEnded
		if s := b.subscriptionAt(t.serial); s != nil {
			why = s.offerRequest(&parcel{fields: f.fields, replyTo: t.replyTo, deadline: deadline})
		}
		if why != nil {
			b.excuse(t.replyTo, why)
		}
	}
	b.shed()
}

// excuse tells an asker that a receiver will not be handed its request. If the
// link has no room for that, the asker times out.
func (b *Bus) excuse(replyTo string, why *Refusal) {
	if home, _ := homeOf(replyTo, replyPrefix); home == b.node {
		b.correlator.excuse(replyTo, why)
	} else {
		b.link.Send(home, encodeFrame(&excuseFrame{replyTo, *why}))
	}
}

// Reply answers the request that a reply_to names, wherever its asker waits.
func (b *Bus) Reply(ctx context.Context, caller Caller, replyTo string, reply Reply) error {
	_, err := b.relay(ctx, &errand{verb: verbReply, caller: caller, address: replyTo, reply: reply})
	return err
}
