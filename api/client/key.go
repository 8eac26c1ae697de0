package client

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/busq/busq/api/wire"
)

// keyLife is how long a node remembers an idempotency key.
const keyLife = 10 * time.Minute

// pushWithKey stores a message under a key of the caller's, which belongs to its subject.
func (c *Client) pushWithKey(ctx context.Context, draft Draft, key string) (wire.Pushed, error) {
	push := draft.single(ctx, "messages", key)
	if push.invalid != nil {
		return wire.Pushed{}, push.invalid
	}
	usedForBatch, err := c.usedForBatch(ctx, draft.Subject, key)
	switch {
	case err != nil:
		return wire.Pushed{}, err
	case usedForBatch:
		return c.pushAsBatch(ctx, draft, key)
	case !passesAnyProxy(draft.Meta):
		// Only a batch has meta in its body, and a batch's key is not tied to a subject unless it is made so.
		sum := sha256.Sum256([]byte(draft.Subject + " " + key))
		return c.pushAsBatch(ctx, draft, hex.EncodeToString(sum[:]))
	}
	push.header, _ = metaHeader(draft.Meta)
	return fetch[wire.Pushed](ctx, c, push)
}

// usedForBatch reports whether a key is in use on the batch's route, by which the first release of this client made
// every push. A program that has just been upgraded may be repeating such a push. The question is a batch that can
// store nothing, since its receipt holds nothing, and whose key is looked at first.
func (c *Client) usedForBatch(ctx context.Context, subject, key string) (bool, error) {
	if time.Since(c.startedAt) > keyLife {
		return false, nil
	}
	_, err := c.PushBatch(ctx, Batch{Messages: []Draft{{Subject: subject}}, Delete: []string{"none"}, Key: key})
	if failure, ok := errors.AsType[*Error](err); ok && failure.Code == codeOutcomeUnknown {
		failure.Code = codeUnavailable
	}
	if Code(err) == "" || transient(err) {
		return false, err
	}
	return Code(err) == codeKeyReused, nil
}
