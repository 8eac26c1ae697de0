package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/wire"
)

// Scope says which projects hear a message on the bus.
type Scope = wire.Scope

// The values of Scope. The zero value is the token's default, which is ScopeAll unless its broadcasts are off.
const (
	ScopeAll     = wire.ScopeAll
	ScopeProject = wire.ScopeProject
)

// SendOptions are the options of a send.
type SendOptions struct {
	Scope Scope
	Meta  map[string]string
}

// BusDraft is one message of a batch for the bus.
type BusDraft struct {
	Subject string
	Payload any
	Scope   Scope
	Meta    map[string]string
}

// RequestOptions are the options of a request on the bus.
type RequestOptions struct {
	Scope Scope
	Meta  map[string]string
	// Timeout is 5 s by default, and from 100 ms to 60 s.
	Timeout time.Duration
}

// Reply is the answer to a request on the bus.
type Reply struct {
	Payload jsontext.Value `json:"payload"`
	// Project is the responder's.
	Project string `json:"project"`
	// By is the name of the responder's token. It is empty across projects.
	By string `json:"by,omitempty"`
}

type hopsKey struct{}

// WithHops returns a context under which sends, requests and pushes carry that many hops. A handler's context has
// one more than its message already, which is what stops two programs from answering each other for ever.
func WithHops(ctx context.Context, hops int) context.Context {
	return context.WithValue(ctx, hopsKey{}, hops)
}

func hopsIn(ctx context.Context) int {
	hops, _ := ctx.Value(hopsKey{}).(int)
	return hops
}

// Send gives a message to the current subscribers, at most once, and returns their number.
func (c *Client) Send(ctx context.Context, subject string, payload any, options SendOptions) (_ int, err error) {
	trace, end := c.tracer.StartSend(ctx, Outgoing{Subject: subject})
	defer func() { end("", err) }()
	draft := BusDraft{Subject: subject, Payload: payload, Scope: options.Scope, Meta: options.Meta}
	message, err := draft.appendJSON(make([]byte, 0, sizeHint(subject, payload)), hopsIn(ctx), trace)
	if err != nil {
		return 0, err
	}
	if c.merging {
		if receivers, err := c.sends.do(ctx, message); !errors.Is(err, errCallAlone) {
			return receivers, err
		}
	}
	alone := &mergedCaller[[]byte, int]{item: message}
	c.sendSends(ctx, []*mergedCaller[[]byte, int]{alone})
	return alone.result, alone.err
}

// sendSends sends the callers' encoded messages in one batch, and gives each caller its count of receivers or its error.
func (c *Client) sendSends(ctx context.Context, callers []*mergedCaller[[]byte, int]) {
	receivers, err := c.sendBatch(ctx, batchOf(callers), len(callers))
	if err != nil {
		failCallers(callers, err)
		return
	}
	for i, caller := range callers {
		caller.result = receivers[i]
	}
}

// SendBatch sends up to [MaxBatch] messages in order, and returns the number of receivers of each.
func (c *Client) SendBatch(ctx context.Context, drafts []BusDraft) (_ []int, err error) {
	trace, end := c.tracer.StartSend(ctx, outgoingBatch(len(drafts), func(i int) string { return drafts[i].Subject }))
	defer func() { end("", err) }()
	size := envelopeBytes
	for _, draft := range drafts {
		size += sizeHint(draft.Subject, draft.Payload)
	}
	body := append(make([]byte, 0, size), batchStart...)
	hops := hopsIn(ctx)
	for i := range drafts {
		if i > 0 {
			body = append(body, ',')
		}
		body, err = drafts[i].appendJSON(body, hops, trace)
		if err != nil {
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		}
	}
	return c.sendBatch(ctx, append(body, "]}"...), len(drafts))
}

func (d *BusDraft) appendJSON(body []byte, hops int, trace map[string]string) ([]byte, error) {
	payload, err := encodePayload(d.Payload)
	if err != nil {
		return nil, err
	}
	body = appendBusMessage(body, d.Subject, payload, withTrace(d.Meta, trace), hops)
	return append(appendField(body, "scope", string(d.Scope)), '}'), nil
}

// sendBatch sends a body that is a batch of count messages.
func (c *Client) sendBatch(ctx context.Context, body []byte, count int) ([]int, error) {
	answer, err := fetch[struct {
		Receivers []int `json:"receivers"`
	}](ctx, c, &call{method: http.MethodPost, path: "/v1/bus", body: body, bus: true, repeat: ifUnapplied, expect: `"receivers"`})
	if err == nil && len(answer.Receivers) != count {
		err = fmt.Errorf("the answer has %d counts for %d messages", len(answer.Receivers), count)
	}
	return answer.Receivers, err
}

// Request asks whoever responds on a subject now, and returns the first reply. It is never repeated. It fails as soon
// as its fate is known, with [ErrNoReceiver], [ErrRejected], [ErrNoReply], [ErrReceiverBusy] or [ErrTimeout].
func (c *Client) Request(ctx context.Context, subject string, payload any, options RequestOptions) (_ Reply, err error) {
	trace, end := c.tracer.StartSend(ctx, Outgoing{Subject: subject, Request: true})
	defer func() { end("", err) }()
	options.Meta = withTrace(options.Meta, trace)
	body, payloadErr := encodePayload(payload)
	if err := errors.Join(checkSubject(subject), payloadErr); err != nil {
		return Reply{}, err
	}
	timeout := cmp.Or(options.Timeout, wire.DefaultRequestTimeout)
	if c.merging {
		defer c.requests.leave()
		if alone := c.requests.enter(); !alone {
			item := make([]byte, 0, 2*envelopeBytes+len(subject)+len(body))
			item = appendBusMessage(item, subject, body, options.Meta, hopsIn(ctx))
			item = appendField(appendField(item, "scope", string(options.Scope)), "timeout", durationText(options.Timeout))
			if reply, err := c.requests.do(ctx, append(item, '}'), timeout); !errors.Is(err, errCallAlone) {
				return reply, err
			}
		}
	}
	return fetch[Reply](ctx, c, &call{
		method: http.MethodPost, path: "/v1/bus/" + subject + "/request", header: metaHeader(options.Meta), body: body,
		query: query("").text("scope", string(options.Scope)).duration("timeout", options.Timeout).number("hops", hopsIn(ctx)),
		wait:  timeout, retryFor: min(timeout, c.retryFor), bus: true, repeat: ifUnsent, expect: `"payload"`,
	})
}
