package client

import (
	"context"
	"iter"
	"net/http"
	"time"

	"github.com/busq/busq/api/wire"
)

// StatusOptions make a call for a status wait. The zero value answers at once.
type StatusOptions struct {
	// After is the Cursor of the last status. The call then waits up to Wait, 60 s at most, until the status differs.
	After string
	Wait  time.Duration
}

// Status says where a message is in its life, with its progress, its children and a queued request's answer. The error is
// [ErrNotFound] if the message is gone and nothing is kept about it.
func (c *Client) Status(ctx context.Context, id string, options StatusOptions) (wire.Status, error) {
	return fetch[wire.Status](ctx, c, &call{
		method: http.MethodGet, path: "/v1/messages/" + id + "/status", invalid: checkID(id),
		query: query("").text("after", options.After), wait: options.Wait, longPoll: true, expect: `"state"`,
	})
}

// Follow yields a message's status, and then each change that it sees, until the message has ended or is dead. Once it
// has a first status, it waits through outages. It ends after an error.
func (c *Client) Follow(ctx context.Context, id string) iter.Seq2[wire.Status, error] {
	return func(yield func(wire.Status, error) bool) {
		var options StatusOptions
		for {
			status, err := c.Status(ctx, id, options)
			if transient(err) && options.After != "" {
				err = sleep(ctx, maxBackoff)
				status.Cursor = options.After
			}
			if err != nil {
				yield(wire.Status{}, err)
				return
			}
			if status.Cursor == options.After {
				continue
			}
			if more := yield(status, nil); !more || status.State.Ended() || status.State == wire.StateDead {
				return
			}
			options = StatusOptions{After: status.Cursor, Wait: LongPoll}
		}
	}
}

// Cancel ends a message and all its descendants, and returns its status. A locked message stays locked until its worker,
// which is told at once, has settled it: it is then done if its handler succeeded, and otherwise cancelled. Cancelling a
// message that has ended changes nothing.
func (c *Client) Cancel(ctx context.Context, id string) (wire.Status, error) {
	return fetch[wire.Status](ctx, c, &call{
		method: http.MethodPost, path: "/v1/messages/" + id + "/cancel", invalid: checkID(id), expect: `"state"`,
	})
}

// Children lists those of a message's children that are still stored, as a peek does.
func (c *Client) Children(ctx context.Context, id string, page Page) (MessagePage, error) {
	return fetch[MessagePage](ctx, c, &call{
		method: http.MethodGet, path: "/v1/messages/" + id + "/children", invalid: checkID(id), query: page.query(),
		expect: `"messages"`,
	})
}
