package client

import (
	"context"
	"errors"
	"net/http"

	"github.com/busq/busq/api/wire"
)

// Page selects part of a list. The zero value asks for the first 100 entries.
type Page struct {
	// After is the Next of the page before.
	After string
	Max   int
}

func (p Page) query() query { return query("").text("after", p.After).number("max", p.Max) }

// MessagePage answers a peek. Next is nil on the last page.
type MessagePage struct {
	Messages []Message `json:"messages"`
	// Blocked has the ids of the ready messages that wait behind another of their entity.
	Blocked []string `json:"blocked,omitzero"`
	Next    *string  `json:"next"`
}

// Queues lists the queues under a pattern that hold something; an empty pattern means all. Counts may lag by a second.
func (c *Client) Queues(ctx context.Context, pattern string, page Page) (wire.QueuePage, error) {
	return c.QueuesHolding(ctx, pattern, "", page)
}

// QueuesHolding is [Client.Queues] for the queues that hold a message in one state.
func (c *Client) QueuesHolding(ctx context.Context, pattern string, state wire.State, page Page) (wire.QueuePage, error) {
	return fetch[wire.QueuePage](ctx, c, &call{
		method: http.MethodGet, path: "/v1/queues",
		query: page.query().text("pattern", pattern).text("state", string(state)), expect: `"queues"`,
	})
}

// Queue returns one queue's exact counts and the policy that governs it.
func (c *Client) Queue(ctx context.Context, subject string) (wire.Queue, error) {
	return fetch[wire.Queue](ctx, c, &call{
		method: http.MethodGet, path: "/v1/queues/" + subject, invalid: checkSubject(subject), expect: `"ready"`,
	})
}

// Peek lists a queue's messages in one state, or in any if state is empty, and changes nothing.
func (c *Client) Peek(ctx context.Context, subject string, state wire.State, page Page) (MessagePage, error) {
	return c.PeekEntity(ctx, subject, "", state, page)
}

// PeekEntity is [Client.Peek] for one entity's messages, or for all if entity is empty.
func (c *Client) PeekEntity(ctx context.Context, subject, entity string, state wire.State, page Page) (MessagePage, error) {
	return c.PeekFiltered(ctx, subject, Filter{State: state, Entity: entity}, page)
}

// Message peeks at one message. The error is [ErrNotFound] if it is gone.
func (c *Client) Message(ctx context.Context, subject, id string) (Message, error) {
	return fetch[Message](ctx, c, messageCall(http.MethodGet, subject, id))
}

// FindMessage is [Client.Message] for a caller who has only the id.
func (c *Client) FindMessage(ctx context.Context, id string) (Message, error) {
	return fetch[Message](ctx, c, &call{method: http.MethodGet, path: "/v1/messages/" + id, invalid: checkID(id), expect: `"id"`})
}

// DeleteByID removes a message without a receipt. A locked one is refused with [ErrLocked], unless force is set.
func (c *Client) DeleteByID(ctx context.Context, subject, id string, force bool) error {
	removal := messageCall(http.MethodDelete, subject, id)
	removal.query = query("").flag("force", force)
	return c.remove(ctx, removal)
}

func messageCall(method, subject, id string) *call {
	return &call{
		method: method, path: "/v1/queues/" + subject + "/messages/" + id,
		invalid: errors.Join(checkSubject(subject), checkID(id)), expect: `"id"`,
	}
}

// remove makes a call that deletes one thing. Not finding it is a success after an attempt that may have deleted it.
func (c *Client) remove(ctx context.Context, removal *call) error {
	err := c.do(ctx, removal, nil)
	if removal.mayHaveApplied() && errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// Purge deletes a queue's messages in one state, or in [wire.StateAll], and returns how many.
func (c *Client) Purge(ctx context.Context, subject string, state wire.State) (int64, error) {
	return c.PurgeFiltered(ctx, subject, Filter{State: state})
}

// PurgeEntity is [Client.Purge] for one entity's messages. An empty entity is an error, and deletes nothing.
func (c *Client) PurgeEntity(ctx context.Context, subject, entity string, state wire.State) (int64, error) {
	if entity == "" {
		return 0, &Error{Code: codeInvalidRequest, Detail: "the entity is empty; use Purge to delete every entity's messages"}
	}
	return c.PurgeFiltered(ctx, subject, Filter{State: state, Entity: entity})
}

// RedriveOptions choose the dead messages to make ready.
type RedriveOptions struct {
	// IDs is nil for all the dead.
	IDs []string
	// Expired includes those past their expiry, and clears it.
	Expired bool
	// Entity, if set, leaves other entities' messages dead.
	Entity string
	// Reason and AsOf narrow the choice as in a [Filter].
	Reason *string
	AsOf   string
}

// Redrive makes dead messages ready again, with no attempts, and returns how many.
func (c *Client) Redrive(ctx context.Context, subject string, options RedriveOptions) (int64, error) {
	report, err := c.RedriveReport(ctx, subject, options)
	return report.Redriven, err
}

// RedriveReport is [Client.Redrive], and also says how many it left dead because they have expired.
func (c *Client) RedriveReport(ctx context.Context, subject string, options RedriveOptions) (wire.Redriven, error) {
	redrive := &call{
		method: http.MethodPost, path: "/v1/queues/" + subject + "/redrive", invalid: checkSubject(subject),
		query: query("").flag("expired", options.Expired).text("entity", options.Entity).
			reason(options.Reason).text("as_of", options.AsOf),
		repeat: ifUnapplied, slow: true,
		expect: `"redriven"`,
	}
	if options.IDs != nil {
		redrive.body = encode(wire.Redrive{IDs: options.IDs})
	}
	return fetch[wire.Redriven](ctx, c, redrive)
}

// Subscriptions lists who listens in the project, on every node.
func (c *Client) Subscriptions(ctx context.Context) ([]wire.Subscription, error) {
	answer, err := fetch[wire.Subscriptions](ctx, c, &call{
		method: http.MethodGet, path: "/v1/subscriptions", bus: true, expect: `"subscriptions"`,
	})
	return answer.Subscriptions, err
}
