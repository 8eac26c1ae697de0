package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/busq/busq/api/wire"
)

// Batch is stored whole or not at all, across queues.
type Batch struct {
	Messages []Draft
	// Delete holds receipts to finish in the same step. Unless all still hold, the error is [ErrLockLost].
	Delete []string
	// Key is as in [PushOptions], but belongs to the token alone.
	Key string
	// Checkpoint, if set, is stored in the same step. Unless it still has the version that it names, nothing is stored, and
	// the error is [ErrChanged].
	Checkpoint *CheckpointWrite
	// Requests makes each message a queued request. [Client.Answer] collects its answer by its id.
	Requests bool
	// SentAt, if set, is the time on the cluster's clock from which the messages' own expiries count. A batch that is held up
	// on its way then gains no time.
	SentAt time.Time
}

// batchStart opens the body of a batch.
const batchStart = `{"messages":[`

// Push stores one message and returns its id. It is stored once, however often the client has to try.
func (c *Client) Push(ctx context.Context, subject string, payload any, options PushOptions) (string, error) {
	if options.Key != "" {
		// A batch's key is not tied to a subject, so the caller's key needs the route of one message.
		pushed, err := c.PushReport(ctx, subject, payload, options)
		return pushed.ID, err
	}
	trace, end := c.tracer.StartSend(ctx, Outgoing{Subject: subject})
	id, err := c.push(ctx, options.Draft(subject, payload), trace)
	end(id, err)
	return id, err
}

func (c *Client) push(ctx context.Context, draft Draft, trace map[string]string) (string, error) {
	message, _, err := appendDrafts(make([]byte, 0, sizeHint(draft.Subject, draft.Payload)), hopsIn(ctx), trace, draft)
	if err != nil {
		return "", err
	}
	if c.merging {
		if id, err := c.pushes.do(ctx, message); !errors.Is(err, errCallAlone) {
			return id, err
		}
	}
	alone := &mergedCaller[[]byte, string]{item: message}
	c.sendPushes(ctx, []*mergedCaller[[]byte, string]{alone})
	return alone.result, alone.err
}

// PushReport is [Client.Push], and also says whether the push was kept out, what it replaced, and which copies
// bindings made. Only the route of one message tells all that, so PushReport never shares a call.
func (c *Client) PushReport(ctx context.Context, subject string, payload any, options PushOptions) (wire.Pushed, error) {
	trace, end := c.tracer.StartSend(ctx, Outgoing{Subject: subject})
	options.Meta = withTrace(options.Meta, trace)
	pushed, err := fetch[wire.Pushed](ctx, c, options.Draft(subject, payload).singleCall(ctx, "messages", options.Key))
	end(pushed.ID, err)
	return pushed, err
}

// PushBatch stores up to [MaxBatch] messages in one step and returns their ids.
func (c *Client) PushBatch(ctx context.Context, batch Batch) ([]string, error) {
	report, err := c.PushBatchReport(ctx, batch)
	return report.IDs, err
}

// PushBatchReport is [Client.PushBatch], and also says which messages were kept out, and how many were replaced.
func (c *Client) PushBatchReport(ctx context.Context, batch Batch) (pushed wire.PushedBatch, err error) {
	trace, end := c.tracer.StartSend(ctx, outgoingBatch(len(batch.Messages), func(i int) string {
		return batch.Messages[i].Subject
	}))
	defer func() { end("", err) }()
	size := envelopeBytes
	for _, draft := range batch.Messages {
		size += sizeHint(draft.Subject, draft.Payload)
	}
	body := append(make([]byte, 0, size), batchStart...)
	body, position, err := appendDrafts(body, hopsIn(ctx), trace, batch.Messages...)
	if err != nil {
		return wire.PushedBatch{}, fmt.Errorf("message %d: %w", position+1, err)
	}
	body = append(body, ']')
	if len(batch.Delete) > 0 {
		body = append(body, `,"delete":`...)
		body = append(body, encode(batch.Delete)...)
	}
	body, err = batch.Checkpoint.appendToBatch(body)
	if err != nil {
		return wire.PushedBatch{}, err
	}
	body = append(body, '}')
	options := query("").flag("requests", batch.Requests).time("sent_at", batch.SentAt)
	push := &call{body: body, query: options, key: batch.Key, invalid: checkKey(batch.Key)}
	err = c.jobs.settle(ctx, batch.Delete, func() (err error) {
		pushed, err = c.pushBatch(ctx, push, len(batch.Messages))
		return err
	})
	return pushed, err
}

// pushBatch completes and makes a call whose body is a batch of count messages.
func (c *Client) pushBatch(ctx context.Context, call *call, count int) (wire.PushedBatch, error) {
	call.method = http.MethodPost
	call.path = "/v1/queues"
	call.expect = `"ids"`
	if call.key == "" {
		call.key = newKey()
	}
	answer, err := fetch[wire.PushedBatch](ctx, c, call)
	if err == nil && len(answer.IDs) != count {
		err = fmt.Errorf("the answer has %d ids for %d messages", len(answer.IDs), count)
	}
	return answer, err
}

// batchOf returns the body of a batch of the callers' encoded messages.
func batchOf[Result any](callers []*mergedCaller[[]byte, Result]) []byte {
	size := envelopeBytes
	for _, caller := range callers {
		size += len(caller.item) + 1
	}
	body := append(make([]byte, 0, size), batchStart...)
	for i, caller := range callers {
		if i > 0 {
			body = append(body, ',')
		}
		body = append(body, caller.item...)
	}
	return append(body, "]}"...)
}

// sendPushes stores the callers' encoded messages in one batch, and gives each caller its id or its error.
func (c *Client) sendPushes(ctx context.Context, callers []*mergedCaller[[]byte, string]) {
	shared := &call{body: batchOf(callers)}
	answer, err := c.pushBatch(ctx, shared, len(callers))
	if err != nil && shared.mayHaveApplied() && len(callers) > 1 && !transient(err) {
		// The earlier attempt could still be applied, so going alone under new keys might store the messages twice.
		err = &Error{Code: codeOutcomeUnknown, Detail: "the push got no answer, and its repeat was refused: " + err.Error()}
	}
	if err != nil {
		failCallers(callers, err)
		return
	}
	for i, caller := range callers {
		caller.result = answer.IDs[i]
	}
}
