package client

import (
	"context"
	"net/http"
	"time"

	"github.com/busq/busq/api/wire"
)

// History returns what happened to a message, oldest first. The error is [ErrNotFound] if nothing is kept.
func (c *Client) History(ctx context.Context, id string) (wire.Events, error) {
	return fetch[wire.Events](ctx, c, &call{
		method: http.MethodGet, path: "/v1/messages/" + id + "/history", invalid: checkID(id), expect: `"events"`,
	})
}

// EventsOptions select a page of the project's feed. The zero value starts at the oldest event and does not wait.
type EventsOptions struct {
	Pattern string
	// After is the Next of the page before. It takes the place of Since.
	After string
	Since time.Time
	Max   int
	Wait  time.Duration
}

// Events reads the project's feed in log order. To follow it, call again with the answer's Next and a Wait.
func (c *Client) Events(ctx context.Context, options EventsOptions) (wire.Events, error) {
	selection := Page{After: options.After, Max: options.Max}.query().text("pattern", options.Pattern)
	if options.After == "" && !options.Since.IsZero() {
		selection = selection.text("since", wire.Time{Time: options.Since}.String())
	}
	return fetch[wire.Events](ctx, c, &call{
		method: http.MethodGet, path: "/v1/events", query: selection, wait: options.Wait, longPoll: true, expect: `"events"`,
	})
}
