package client

import (
	"bytes"
	"context"
	"errors"
	"net/http"

	"github.com/busq/busq/api/wire"
)

// SetSchedule makes or replaces a schedule. The next run stays as it was if the timing does.
func (c *Client) SetSchedule(ctx context.Context, name string, spec wire.ScheduleSpec) (wire.Schedule, error) {
	// The encoder would respell the payload, so it gets an empty message, which is then replaced.
	message := spec.Message
	spec.Message = wire.Draft{}
	body := bytes.Replace(encode(spec), encode(spec.Message), message.AppendJSON(nil), 1)
	return fetch[wire.Schedule](ctx, c, &call{
		method: http.MethodPut, path: "/v1/schedules/" + name, body: body, expect: `"next_at"`,
		invalid: errors.Join(checkScheduleName(name), checkWireDraft(&message)),
	})
}

// Schedule returns one schedule, or [ErrNotFound].
func (c *Client) Schedule(ctx context.Context, name string) (wire.Schedule, error) {
	return fetch[wire.Schedule](ctx, c, &call{
		method: http.MethodGet, path: "/v1/schedules/" + name, invalid: checkScheduleName(name), expect: `"next_at"`,
	})
}

// Schedules lists the schedules that the token could have made, by name.
func (c *Client) Schedules(ctx context.Context, page Page) (wire.SchedulePage, error) {
	return c.SearchSchedules(ctx, ScheduleSearch{}, page)
}

// A ScheduleSearch chooses schedules. An empty field chooses them all.
type ScheduleSearch struct {
	// Text is a part of the name, in any case.
	Text string
	// Subject is the queue that the schedule pushes to.
	Subject string
}

// SearchSchedules is [Client.Schedules] for those that a search chooses. A page may be short or empty although another
// follows.
func (c *Client) SearchSchedules(ctx context.Context, search ScheduleSearch, page Page) (wire.SchedulePage, error) {
	return fetch[wire.SchedulePage](ctx, c, &call{
		method: http.MethodGet, path: "/v1/schedules", expect: `"schedules"`,
		query: page.query().text("search", search.Text).text("subject", search.Subject),
	})
}

// DeleteSchedule ends a schedule, if there is one. The messages that it has pushed stay.
func (c *Client) DeleteSchedule(ctx context.Context, name string) error {
	return c.do(ctx, &call{method: http.MethodDelete, path: "/v1/schedules/" + name, invalid: checkScheduleName(name)}, nil)
}

func checkScheduleName(name string) error { return checkSegment(codeInvalidSubject, "name", name) }
