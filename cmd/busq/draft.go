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

// payloadLimits returns a check of a payload's size against its queue's max_payload. For a token that may not read
// the policies, the check passes whatever some queue could take.
func payloadLimits(ctx context.Context, c *client.Client) (func(queue string, size int) error, error) {
	policies, err := c.Policies(ctx)
	usual := int64(wire.MaxPayloadBytes)
	if errors.Is(err, client.ErrForbidden) {
		usual = wire.MaxQueuePayloadBytes
	} else if err != nil {
		return nil, err
	}
	var limits subject.Trie[int64]
	for _, policy := range policies {
		if policy.MaxPayload != nil {
			limits.Set(policy.Pattern, *policy.MaxPayload)
		}
	}
	return func(queue string, size int) error {
		var limit int64
		limits.Match(queue, func(set int64) { limit = cmp.Or(limit, set) })
		if limit = cmp.Or(limit, usual); int64(size) > limit {
			return fail(wire.CodeTooLarge, "the payload has %d bytes, and %s takes at most %d bytes; a policy's max_payload allows up to %d",
				size, queue, limit, wire.MaxQueuePayloadBytes)
		}
		return nil
	}, nil
}
