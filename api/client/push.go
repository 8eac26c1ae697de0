package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/busq/busq/api/wire"
)

// IfWaiting says what a push does when its entity has a message that is ready or delayed.
type IfWaiting = wire.IfWaiting

// The choices. The zero value adds, and the other two need an entity.
const (
	IfWaitingAdd = wire.IfWaitingAdd
	// IfWaitingKeep stores nothing, and answers with the id of the oldest waiting message.
	IfWaitingKeep = wire.IfWaitingKeep
	// IfWaitingReplace removes the entity's messages that are not locked, and stores the new one.
	IfWaitingReplace = wire.IfWaitingReplace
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
	// Entity is what the message is about. An entity's messages go out one at a time, in push order.
	Entity    string
	IfWaiting IfWaiting
	// Priority is from 0 to 9, and a higher one goes first.
	Priority int
	// At is when the message is ready, in place of Delay.
	At time.Time
}

func (o PushOptions) draft(subject string, payload any) Draft {
	return Draft{
		Subject: subject, Payload: payload, Expiry: o.Expiry, Delay: o.Delay, Meta: o.Meta,
		Entity: o.Entity, IfWaiting: o.IfWaiting, Priority: o.Priority, At: o.At,
	}
}

// Draft is one message of a [Batch]. Its options are those of [PushOptions].
type Draft struct {
	Subject   string
	Payload   any
	Expiry    time.Duration
	Delay     time.Duration
	Meta      map[string]string
	Entity    string
	IfWaiting IfWaiting
	Priority  int
	At        time.Time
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
	draft := options.draft(subject, payload)
	if options.Key != "" {
		pushed, err := c.pushWithKey(ctx, draft, options.Key)
		return pushed.ID, err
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
	pushed, err := c.pushAsBatch(ctx, draft, "")
	return pushed.ID, err
}

func (c *Client) pushAsBatch(ctx context.Context, draft Draft, key string) (wire.Pushed, error) {
	report, err := c.PushBatchReport(ctx, Batch{Messages: []Draft{draft}, Key: key})
	if err != nil {
		return wire.Pushed{}, err
	}
	return wire.Pushed{ID: report.IDs[0], Kept: len(report.Kept) > 0, Replaced: report.Replaced}, nil
}

// PushBatch stores up to [MaxBatch] messages in one step and returns their ids.
func (c *Client) PushBatch(ctx context.Context, batch Batch) ([]string, error) {
	report, err := c.PushBatchReport(ctx, batch)
	return report.IDs, err
}

// PushBatchReport is [Client.PushBatch], and also says which messages were kept out, and how many were replaced.
func (c *Client) PushBatchReport(ctx context.Context, batch Batch) (wire.PushedBatch, error) {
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
			return wire.PushedBatch{}, fmt.Errorf("message %d: %w", i+1, err)
		}
	}
	body = append(body, ']')
	if len(batch.Delete) > 0 {
		body = append(append(body, `,"delete":`...), encode(batch.Delete)...)
	}
	return c.push(ctx, &call{body: append(body, '}'), key: batch.Key, invalid: checkKey(batch.Key)}, len(batch.Messages))
}

func (d Draft) append(body []byte, hops int) ([]byte, error) {
	data, binary := d.Payload.(Bytes)
	if binary {
		d.Payload = data.quoted()
	}
	body, err := appendMessage(body, d.Subject, d.Payload, d.Meta, hops)
	if err := cmp.Or(err, checkEntity(d.Entity)); err != nil {
		return nil, err
	}
	if binary {
		body = append(body, `,"binary":true`...)
	}
	if d.Priority != 0 {
		body = strconv.AppendInt(append(body, `,"priority":`...), int64(d.Priority), 10)
	}
	body = appendField(body, "entity", d.Entity)
	body = appendField(body, "if_waiting", string(d.IfWaiting))
	body = appendField(body, "at", timeText(d.At))
	body = appendField(body, "expiry", durationText(d.Expiry))
	body = appendField(body, "delay", durationText(d.Delay))
	return append(body, '}'), nil
}

func (c *Client) push(ctx context.Context, call *call, count int) (wire.PushedBatch, error) {
	call.method, call.path, call.expect = http.MethodPost, "/v1/queues", `"ids"`
	if call.key == "" {
		call.key = newKey()
	}
	answer, err := fetch[wire.PushedBatch](ctx, c, call)
	if err == nil && len(answer.IDs) != count {
		err = fmt.Errorf("the answer has %d ids for %d messages", len(answer.IDs), count)
	}
	return answer, err
}

func (c *Client) sendPushes(ctx context.Context, callers []*mergedCaller[[]byte, string]) {
	size := envelopeBytes
	for _, r := range callers {
		size += len(r.item) + 1
	}
	body := append(make([]byte, 0, size), `{"messages":[`...)
	for _, r := range callers {
		body = append(append(body, r.item...), ',')
	}
	shared := &call{body: append(body[:len(body)-1], "]}"...)}
	answer, err := c.push(ctx, shared, len(callers))
	if err != nil && shared.doubted() && len(callers) > 1 && !transient(err) {
		// The earlier attempt could still be applied, so going alone under new keys might store copies.
		err = &Error{Code: codeOutcomeUnknown, Detail: "the push got no answer, and its repeat was refused: " + err.Error()}
	}
	if err != nil {
		failAll(callers, err)
		return
	}
	for i, r := range callers {
		r.result = answer.IDs[i]
	}
}
