package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/busq/busq/api/wire"
)

// MoveOptions choose the messages to move, and where to.
type MoveOptions struct {
	// To and State are required. Locked messages always stay.
	To    string
	State wire.State
	// Entity, Since and Until narrow the choice, the last two by the time of the push.
	Entity       string
	Since, Until time.Time
	// Reason and AsOf narrow it as in a [Filter].
	Reason *string
	AsOf   string
	// Keep leaves the messages where they are, and stores copies.
	Keep bool
	// Key replaces the client's own idempotency key. A repeat within 10 minutes resumes the move, and counts all of it.
	Key string
}

// Move puts messages into another queue, in order, and returns how many. Each gets a new id and starts its attempts
// again. If a limit stops it, the count comes with the error.
func (c *Client) Move(ctx context.Context, subject string, options MoveOptions) (int64, error) {
	answer, err := c.MoveReport(ctx, subject, options)
	return answer.Moved, err
}

// MoveReport is [Client.Move], and also returns how many of the chosen messages it could not move.
func (c *Client) MoveReport(ctx context.Context, subject string, options MoveOptions) (wire.Moved, error) {
	answer, err := fetch[wire.Moved](ctx, c, &call{
		method: http.MethodPost, path: "/v1/queues/" + subject + "/move",
		invalid: errors.Join(checkSubject(subject), checkKey(options.Key)),
		query: query("").text("to", options.To).text("state", string(options.State)).text("entity", options.Entity).
			time("since", options.Since).time("until", options.Until).flag("keep", options.Keep).
			reason(options.Reason).text("as_of", options.AsOf),
		key: cmp.Or(options.Key, newKey()), slow: true, expect: `"moved"`,
	})
	if failure, ok := errors.AsType[*Error](err); ok {
		return wire.Moved{Moved: failure.Moved}, err
	}
	return answer, err
}

// Import stores up to [MaxBatch] messages in one step, as a move does: no binding copies them, and they may be dead.
// It returns their ids. The key is as in [Batch], and may be empty.
func (c *Client) Import(ctx context.Context, drafts []wire.Draft, key string) ([]string, error) {
	body := []byte(batchStart)
	for i := range drafts {
		if err := checkWireDraft(&drafts[i]); err != nil {
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		}
		if i > 0 {
			body = append(body, ',')
		}
		body = drafts[i].AppendJSON(body)
	}
	body = append(body, "]}"...)
	answer, err := c.pushBatch(ctx, &call{query: "import=true", body: body, key: key, invalid: checkKey(key)}, len(drafts))
	return answer.IDs, err
}
