package client

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/busq/busq/api/wire"
)

// IfWaiting says what a push does when its entity has a message that is ready or delayed.
type IfWaiting = wire.IfWaiting

// The values of IfWaiting. The zero value adds, and the other two need an entity.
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
	// MaxAttempts and RetryDelay, unless nil, take the place of those fields of the queue's policy. Zero attempts is no limit.
	MaxAttempts *int
	RetryDelay  *time.Duration
	// MaxRun is the longest that one attempt lasts, from 1 s. [Never] overrides a policy's.
	MaxRun time.Duration
	// Children makes the message wait until at least that many children have been added to it, and all of them have ended.
	Children int
	// Parent is the id of a message that waits for children. This message becomes one of them.
	Parent string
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

	MaxAttempts *int
	RetryDelay  *time.Duration
	MaxRun      time.Duration
	Children    int
	Parent      string
	// ParentAt, in place of Parent, is the position of the parent among the earlier messages of the same batch, from 0.
	ParentAt *int
	// Hops is the number of messages that led to this one, if that is more than the context says; see [WithHops].
	Hops int
}

// Draft returns the message that a push with these options stores, for a [Batch]. It leaves out Key.
func (o PushOptions) Draft(subject string, payload any) Draft {
	return Draft{
		Subject: subject, Payload: payload, Expiry: o.Expiry, Delay: o.Delay, Meta: o.Meta,
		Entity: o.Entity, IfWaiting: o.IfWaiting, Priority: o.Priority, At: o.At,
		MaxAttempts: o.MaxAttempts, RetryDelay: o.RetryDelay, MaxRun: o.MaxRun, Children: o.Children, Parent: o.Parent,
	}
}

// options converts all of the draft but its payload.
func (d *Draft) options(hops int) wire.Draft {
	_, binary := d.Payload.(Bytes)
	draft := wire.Draft{
		Subject: d.Subject, Delay: roundUp(d.Delay), Meta: d.Meta, Hops: max(hops, d.Hops), Binary: binary,
		Entity: d.Entity, IfWaiting: d.IfWaiting, Priority: d.Priority, MaxAttempts: d.MaxAttempts, Children: d.Children,
	}
	if d.Expiry != 0 {
		draft.Expiry = new(roundUp(d.Expiry))
	}
	if !d.At.IsZero() {
		draft.At = wire.Time{Time: d.At}
	}
	if d.RetryDelay != nil {
		draft.RetryDelay = new(roundUp(*d.RetryDelay))
	}
	if d.MaxRun != 0 {
		draft.MaxRun = new(roundUp(d.MaxRun))
	}
	if d.Parent != "" {
		draft.Parent = &wire.Parent{ID: d.Parent}
	} else if d.ParentAt != nil {
		draft.Parent = &wire.Parent{Position: *d.ParentAt}
	}
	return draft
}

// Wire returns the draft in the form that a schedule and an import take.
func (d Draft) Wire() (wire.Draft, error) {
	if d.Parent != "" && d.ParentAt != nil {
		return wire.Draft{}, &Error{Code: codeInvalidRequest, Detail: "parent: give Parent or ParentAt, not both"}
	}
	draft := d.options(0)
	var err error
	if data, binary := d.Payload.(Bytes); binary {
		draft.Payload = wire.BinaryPayload(data)
	} else {
		draft.Payload, err = encodePayload(d.Payload)
	}
	return draft, cmp.Or(err, checkEntity(d.Entity))
}

// appendDrafts appends drafts as JSON, with commas between them. On an error it returns the position of the draft.
func appendDrafts(body []byte, hops int, trace map[string]string, drafts ...Draft) (_ []byte, position int, err error) {
	encoded := new(wire.Draft)
	for i := range drafts {
		*encoded, err = drafts[i].Wire()
		if err != nil {
			return nil, i, err
		}
		encoded.Hops = max(hops, encoded.Hops)
		encoded.Meta = withTrace(encoded.Meta, trace)
		if i > 0 {
			body = append(body, ',')
		}
		body = encoded.AppendJSON(body)
	}
	return body, 0, nil
}

// checkWireDraft refuses a draft that its JSON could not carry unchanged.
func checkWireDraft(draft *wire.Draft) error {
	if draft.Payload != nil {
		if _, err := encodePayload(draft.Payload); err != nil {
			return err
		}
	}
	return checkEntity(draft.Entity)
}

// singleCall makes the call for a route of one message, whose body is the payload. An empty key gives a new one.
func (d Draft) singleCall(ctx context.Context, route, key string) *call {
	body, binary := d.Payload.(Bytes)
	var payloadErr error
	if !binary {
		body, payloadErr = encodePayload(d.Payload)
	}
	if key == "" {
		key = newKey()
	}
	options := d.options(hopsIn(ctx))
	return &call{
		method: http.MethodPost, path: "/v1/queues/" + d.Subject + "/" + route, query: query(options.Query()),
		header: metaHeader(d.Meta), body: body, binary: binary, key: key, expect: `"id"`,
		invalid: cmp.Or(checkSubject(d.Subject), checkKey(key), checkEntity(d.Entity), payloadErr),
	}
}
