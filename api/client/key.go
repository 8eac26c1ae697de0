package client

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"time"
)

// keyLife is how long a node remembers an idempotency key.
const keyLife = 10 * time.Minute

// pushWithKey stores a message under a key of the caller's, which belongs to its subject.
func (c *Client) pushWithKey(ctx context.Context, draft Draft, key string) (string, error) {
	payload, err := appendPayload(nil, draft.Payload)
	if err := errors.Join(checkSubject(draft.Subject), checkKey(key), err); err != nil {
		return "", err
	}
	draft.Payload = checked(payload)
	usedForBatch, err := c.usedForBatch(ctx, draft.Subject, key)
	switch {
	case err != nil:
		return "", err
	case usedForBatch:
		return c.pushAsBatch(ctx, draft, key)
	case !passesAnyProxy(draft.Meta):
		// Only a batch has meta in its body, and a batch's key is not tied to a subject unless it is made so.
		sum := sha256.Sum256([]byte(draft.Subject + " " + key))
		return c.pushAsBatch(ctx, draft, hex.EncodeToString(sum[:]))
	}
	header, _ := metaHeader(draft.Meta)
	answer, err := fetch[struct {
		ID string `json:"id"`
	}](ctx, c, &call{
		method: http.MethodPost, path: "/v1/queues/" + draft.Subject + "/messages", header: header, body: payload, key: key, expect: `"id"`,
		query: query("").duration("expiry", draft.Expiry).duration("delay", draft.Delay).number("hops", hopsIn(ctx)),
	})
	return answer.ID, err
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
