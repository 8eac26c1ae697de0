package raft

import (
	"context"

	"github.com/busq/busq/raft/peer"
)

// A delivery tracks a call's answer until it has been written to the caller.
type delivery struct {
	// ctx ends when the answer is no longer in any node's memory.
	ctx context.Context
	// origin is the node that forwarded the call, or empty.
	origin string
}

type deliveryKey struct{}

// Delivering marks a context that ends once its call's answer has been written out; see AfterDelivery.
func Delivering(ctx context.Context) context.Context {
	return context.WithValue(ctx, deliveryKey{}, &delivery{ctx: ctx})
}

// Origin names the node that forwarded a handler's call. It is empty for this node's own.
func Origin(ctx context.Context) string {
	if d, marked := ctx.Value(deliveryKey{}).(*delivery); marked {
		return d.origin
	}
	return ""
}

// AfterDelivery calls done once the answer to a handler's call has left the cluster, through whichever node. That
// is at once for a call that did not come with Delivering.
func AfterDelivery(ctx context.Context, done func()) {
	d, marked := ctx.Value(deliveryKey{}).(*delivery)
	if !marked {
		done()
		return
	}
	peer.KeepOpen(d.ctx)
	context.AfterFunc(d.ctx, done)
}

// untilDelivered returns a context for a forwarded call, whose end tells the leader that its answer is delivered.
func untilDelivered(ctx context.Context) (_ context.Context, returned func()) {
	if ctx.Value(deliveryKey{}) != nil {
		return ctx, func() {}
	}
	return context.WithCancel(ctx)
}
