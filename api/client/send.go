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
func (c *Client) Send(ctx context.Context, subject string, payload any, options SendOptions) (int, error) {
	receivers, err := c.SendBatch(ctx, []BusDraft{{Subject: subject, Payload: payload, Scope: options.Scope, Meta: options.Meta}})
	if err != nil {
		return 0, err
	}
	return receivers[0], nil
}

// SendBatch sends up to [MaxBatch] messages in order, and returns the number of receivers of each.
func (c *Client) SendBatch(ctx context.Context, drafts []BusDraft) ([]int, error) {
	size := envelopeBytes
	for _, draft := range drafts {
		size += sizeHint(draft.Subject, draft.Payload)
	}
	body := append(make([]byte, 0, size), batchStart...)
	hops := hopsIn(ctx)
	for i, draft := range drafts {
		if i > 0 {
			body = append(body, ',')
		}
		payload, err := encodePayload(draft.Payload)
		if err != nil {
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		}
		body = appendBusMessage(body, draft.Subject, payload, draft.Meta, hops)
		body = append(appendField(body, "scope", string(draft.Scope)), '}')
	}
	answer, err := fetch[struct {
		Receivers []int `json:"receivers"`
	}](ctx, c, &call{
		method: http.MethodPost, path: "/v1/bus", body: append(body, "]}"...), bus: true, repeat: ifUnapplied,
		expect: `"receivers"`,
	})
	if err == nil && len(answer.Receivers) != len(drafts) {
		err = fmt.Errorf("the answer has %d counts for %d messages", len(answer.Receivers), len(drafts))
	}
	return answer.Receivers, err
}

// Request asks whoever responds on a subject now, and returns the first reply. It is never repeated. It fails as soon
// as its fate is known, with [ErrNoReceiver], [ErrRejected], [ErrNoReply], [ErrReceiverBusy] or [ErrTimeout].
func (c *Client) Request(ctx context.Context, subject string, payload any, options RequestOptions) (Reply, error) {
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
