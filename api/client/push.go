package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// PushOptions are the options of one pushed message. The zero value gives the queue's defaults.
type PushOptions struct {
	// Expiry counts from the push. [Never] overrides a default.
	Expiry time.Duration
	// Delay is how long the message waits before it is ready.
	Delay time.Duration
	Meta  map[string]string
	// Key replaces the client's own idempotency key, so that a program may repeat a push after its own restart.
	// It belongs to the token and the subject.
	Key string
}

// Draft is one message of a [Batch].
type Draft struct {
	Subject string
	Payload any
	Expiry  time.Duration
	Delay   time.Duration
	Meta    map[string]string
}

// Batch is stored whole or not at all, across queues.
type Batch struct {
	Messages []Draft
	// Delete holds receipts to finish in the same step. Unless all still hold, the error is [ErrLockLost].
	Delete []string
	// Key is as in [PushOptions], but belongs to the token alone.
	Key string
}

// Push stores one message and returns its id. It is stored once, however often the client has to try.
func (c *Client) Push(ctx context.Context, subject string, payload any, options PushOptions) (string, error) {
	draft := Draft{Subject: subject, Payload: payload, Expiry: options.Expiry, Delay: options.Delay, Meta: options.Meta}
	if options.Key != "" {
		return c.pushWithKey(ctx, draft, options.Key)
	}
	if c.merging {
		message, err := draft.append(make([]byte, 0, sizeHint(subject, payload)), hopsIn(ctx))
		if err != nil {
			return "", err
		}
		if id, err := c.pushes.do(ctx, message); !errors.Is(err, errGoAlone) {
			return id, err
		}
	}
	return c.pushAsBatch(ctx, draft, "")
}

func (c *Client) pushAsBatch(ctx context.Context, draft Draft, key string) (string, error) {
	ids, err := c.PushBatch(ctx, Batch{Messages: []Draft{draft}, Key: key})
	if err != nil {
		return "", err
	}
	return ids[0], nil
}

// PushBatch stores up to [MaxBatch] messages in one step and returns their ids.
func (c *Client) PushBatch(ctx context.Context, batch Batch) ([]string, error) {
	if err := checkKey(batch.Key); err != nil {
		return nil, err
	}
	size := envelopeBytes
	for _, draft := range batch.Messages {
		size += sizeHint(draft.Subject, draft.Payload)
	}
	body, hops := append(make([]byte, 0, size), `{"messages":[`...), hopsIn(ctx)
	for i, draft := range batch.Messages {
		if i > 0 {
			body = append(body, ',')
		}
		var err error
		if body, err = draft.append(body, hops); err != nil {
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		}
	}
	body = append(body, ']')
	if len(batch.Delete) > 0 {
		body = append(append(body, `,"delete":`...), encode(batch.Delete)...)
	}
	return c.push(ctx, &call{body: append(body, '}'), key: batch.Key}, len(batch.Messages))
}

func (d Draft) append(body []byte, hops int) ([]byte, error) {
	body, err := appendMessage(body, d.Subject, d.Payload, d.Meta, hops)
	if err != nil {
		return nil, err
	}
	body = appendField(body, "expiry", durationText(d.Expiry))
	body = appendField(body, "delay", durationText(d.Delay))
	return append(body, '}'), nil
}

func (c *Client) push(ctx context.Context, call *call, count int) ([]string, error) {
	call.method, call.path, call.expect = http.MethodPost, "/v1/queues", `"ids"`
	if call.key == "" {
		call.key = newKey()
	}
	answer, err := fetch[struct {
		IDs []string `json:"ids"`
	}](ctx, c, call)
	if err == nil && len(answer.IDs) != count {
		err = fmt.Errorf("the answer has %d ids for %d messages", len(answer.IDs), count)
	}
	return answer.IDs, err
}

func (c *Client) sendPushes(ctx context.Context, riders []*rider[[]byte, string]) {
	size := envelopeBytes
	for _, r := range riders {
		size += len(r.item) + 1
	}
	body := append(make([]byte, 0, size), `{"messages":[`...)
	for _, r := range riders {
		body = append(append(body, r.item...), ',')
	}
	shared := &call{body: append(body[:len(body)-1], "]}"...)}
	ids, err := c.push(ctx, shared, len(riders))
	if err != nil && shared.doubted() && len(riders) > 1 && !transient(err) {
		// The earlier attempt could still be applied, so going alone under new keys might store copies.
		err = &Error{Code: codeOutcomeUnknown, Detail: "the push got no answer, and its repeat was refused: " + err.Error()}
	}
	if err != nil {
		failAll(riders, err)
		return
	}
	for i, r := range riders {
		r.result = ids[i]
	}
}
