package client

import (
	"context"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Answer is the state of a queued request.
type Answer struct {
	// ID is the id of the request's message. Give it to [Client.Answer] to ask again later, from any program.
	ID string `json:"id"`
	// Payload is nil while nobody has answered.
	Payload jsontext.Value `json:"payload,omitzero"`
	// By is the name of the token that answered.
	By string `json:"by,omitempty"`
	// Replaced counts the messages that an Ask with [IfWaitingReplace] removed.
	Replaced int64 `json:"replaced,omitzero"`
}

// Ask pushes a question and waits up to wait, 60 s at most, for its answer. The question stays in its queue until
// whoever locks it replies, however much later that is. It fails with [ErrRejected] if the reply is an error, with
// [ErrCancelled] if the request is cancelled, and with [ErrNoReply] if the message ends without one.
func (c *Client) Ask(ctx context.Context, subject string, payload any, wait time.Duration, options PushOptions) (Answer, error) {
	trace, end := c.tracer.StartSend(ctx, Outgoing{Subject: subject, Request: true})
	options.Meta = withTrace(options.Meta, trace)
	ask := options.Draft(subject, payload).singleCall(ctx, "request", options.Key)
	ask.wait = wait
	ask.longPoll = true
	answer, err := fetch[Answer](ctx, c, ask)
	end(answer.ID, err)
	return answer, err
}

// Answer waits up to wait for the answer to an earlier [Client.Ask], and has the same errors.
func (c *Client) Answer(ctx context.Context, id string, wait time.Duration) (Answer, error) {
	return fetch[Answer](ctx, c, &call{
		method: http.MethodGet, path: "/v1/requests/" + id, invalid: checkID(id), wait: wait, longPoll: true, expect: `"id"`,
	})
}
