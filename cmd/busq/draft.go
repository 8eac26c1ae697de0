package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
)

var ifWaitingChoices = []wire.IfWaiting{wire.IfWaitingAdd, wire.IfWaitingKeep, wire.IfWaitingReplace}

// draftFields are what a message has both in an export and in a schedule. The checks are the server's, so that a
// whole file can be judged before any of it is sent.
func draftFields(d *wire.Draft) fields {
	return fields{
		{"subject", &d.Subject, func() error { return subject.Check(d.Subject) }},
		{"payload", (*payloadValue)(&d.Payload), nil},
		{payloadTextName, (*payloadText)(&d.Payload), nil},
		{"binary", &d.Binary, nil},
		{"meta", &d.Meta, func() error { return checkMeta(d.Meta) }},
		{"entity", &d.Entity, func() error { return checkEntity(d.Entity) }},
		{"priority", &d.Priority, inRange(new(&d.Priority), 0, wire.MaxPriority)},
		{"expiry", &d.Expiry, aboveZero(&d.Expiry)},
		{"delay", &d.Delay, inRange(new(&d.Delay), 0, wire.MaxDuration)},
	}
}

// checkDraft judges what no one field decides, and returns the size of the payload as it is stored.
func checkDraft(d *wire.Draft) (size int, err error) {
	var data []byte
	switch {
	case d.Subject == "":
		return 0, errors.New("subject is missing")
	case d.Payload == nil:
		return 0, errors.New("payload is missing; for no data, write null")
	case !d.At.IsZero() && d.Delay != 0:
		return 0, errors.New("give at or delay, not both")
	case !d.ExpiresAt.IsZero() && d.Expiry != nil:
		return 0, errors.New("give expires_at or expiry, not both")
	case d.Entity == "" && cmp.Or(d.IfWaiting, wire.IfWaitingAdd) != wire.IfWaitingAdd:
		return 0, fmt.Errorf("if_waiting: %s needs an entity", d.IfWaiting)
	case !d.Binary:
		return len(d.Payload), nil
	case d.Payload[0] != '"' || json.Unmarshal(d.Payload, &data) != nil:
		return 0, errors.New("payload: with binary, it must be a string of standard base64")
	}
	return len(data), nil
}

func checkEntity(entity string) error {
	if entity == "" || len(entity) > wire.MaxEntityBytes || !utf8.ValidString(entity) {
		return fmt.Errorf("an entity is from 1 to %d bytes of UTF-8", wire.MaxEntityBytes)
	}
	return nil
}

func checkMeta(meta map[string]string) error {
	size := 0
	for name, value := range meta {
		if size += len(name) + len(value); name == "" {
			return errors.New("an entry has no name")
		}
	}
	if len(meta) > wire.MaxMetaEntries || size > wire.MaxMetaBytes {
		return fmt.Errorf("it is at most %d entries and %d bytes in all", wire.MaxMetaEntries, wire.MaxMetaBytes)
	}
	return nil
}

// queueLimits is what a project's policies let its queues store.
type queueLimits struct {
	policies subject.Trie[*wire.Policy]
	// These hold where no policy sets them.
	maxPayload int64
	expiry     *wire.Duration
}

// readLimits gives a token that may not read the policies the limits of the most generous queue.
func readLimits(ctx context.Context, c *client.Client) (*queueLimits, error) {
	limits := &queueLimits{maxPayload: wire.MaxPayloadBytes}
	policies, err := c.Policies(ctx)
	if errors.Is(err, client.ErrForbidden) {
		return &queueLimits{maxPayload: wire.MaxQueuePayloadBytes}, nil
	}
	for _, policy := range policies {
		limits.policies.Set(policy.Pattern, &policy)
	}
	return limits, err
}

// of returns the fields of a queue's policy that decide what it stores, each from the most specific that sets it.
func (l *queueLimits) of(queue string) (p wire.Policy) {
	inherit := func(wider *wire.Policy) {
		p.MaxPayload, p.DefaultExpiry = cmp.Or(p.MaxPayload, wider.MaxPayload), cmp.Or(p.DefaultExpiry, wider.DefaultExpiry)
		p.CopyOnly, p.Retain = cmp.Or(p.CopyOnly, wider.CopyOnly), cmp.Or(p.Retain, wider.Retain)
	}
	l.policies.Match(queue, inherit)
	inherit(&wire.Policy{MaxPayload: &l.maxPayload, DefaultExpiry: cmp.Or(l.expiry, new(wire.Never)), CopyOnly: new(false), Retain: new(false)})
	return p
}

// checkImport judges a payload of that size for a queue.
func (l *queueLimits) checkImport(queue string, size int) error {
	if limit := *l.of(queue).MaxPayload; int64(size) > limit {
		return fail(wire.CodeTooLarge, "the payload has %d bytes, and %s takes at most %d bytes; a policy's max_payload allows up to %d",
			size, queue, limit, wire.MaxQueuePayloadBytes)
	}
	return nil
}

// checkPush is checkImport for a push, which more of the policy governs.
func (l *queueLimits) checkPush(d *wire.Draft, size int) error {
	policy := l.of(d.Subject)
	switch expiry := *cmp.Or(d.Expiry, policy.DefaultExpiry); {
	case *policy.CopyOnly && size <= wire.MaxQueuePayloadBytes:
		return nil // the queues of its bindings will judge
	case *policy.Retain && d.Delay > 0:
		return usage("%s has retain, so it takes no delay", d.Subject)
	case d.Delay >= expiry:
		return usage("a delay of %s reaches the expiry of %s", d.Delay, expiry)
	}
	return l.checkImport(d.Subject, size)
}
