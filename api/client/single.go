package client

import (
	"context"
	"errors"
	"net/http"

	"github.com/busq/busq/api/wire"
)

// PushReport is [Client.Push], and also says whether the push was kept out, what it replaced, and which copies
// bindings made. Only the route for one message tells all that, so it never shares a call.
//
// Meta that a header cannot be trusted with travels in a batch of one, whose answer lacks ExpiresAt and Copies, if
// the push has a Key or the cluster has not been upgraded. Such meta has a name with more than lower-case letters,
// digits and '-', or a value with a control character or a space at either end.
func (c *Client) PushReport(ctx context.Context, subject string, payload any, options PushOptions) (wire.Pushed, error) {
	draft := options.draft(subject, payload)
	if options.Key != "" {
		return c.pushWithKey(ctx, draft, options.Key)
	}
	push := draft.single(ctx, "messages", newKey())
	if passesAnyProxy(draft.Meta) {
		push.header, _ = metaHeader(draft.Meta)
		return fetch[wire.Pushed](ctx, c, push)
	}
	// A node of the first release would ignore this header, but refuses the option.
	if push.header = formHeader(draft.Meta); draft.IfWaiting == "" {
		push.query = push.query.text("if_waiting", string(IfWaitingAdd))
	}
	pushed, err := fetch[wire.Pushed](ctx, c, push)
	if code := Code(err); !push.doubted() && (code == codeInvalidRequest || code == codeUpgradeNeeded || code == codeTooLarge) {
		return c.pushAsBatch(ctx, draft, "")
	}
	return pushed, err
}

// single makes the call for a route whose body is the payload. It leaves the meta to its caller.
func (d Draft) single(ctx context.Context, route, key string) *call {
	body, binary := d.Payload.(Bytes)
	var err error
	if !binary {
		body, err = appendPayload(nil, d.Payload)
	}
	return &call{
		method: http.MethodPost, path: "/v1/queues/" + d.Subject + "/" + route, body: body, binary: binary, key: key, expect: `"id"`,
		query: query("").duration("expiry", d.Expiry).duration("delay", d.Delay).number("hops", hopsIn(ctx)).
			text("entity", d.Entity).text("if_waiting", string(d.IfWaiting)).number("priority", d.Priority).time("at", d.At).flag("binary", binary),
		invalid: errors.Join(checkSubject(d.Subject), checkKey(key), checkEntity(d.Entity), err),
	}
}
