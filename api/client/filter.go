package client

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/busq/busq/api/wire"
)

// A Filter chooses some of a queue's messages. A field that is zero chooses them all.
type Filter struct {
	State  wire.State
	Entity string
	// Reason chooses the dead messages that have this reason, which may be empty. It needs [wire.StateDead].
	Reason *string
	// AsOf is the AsOf of an earlier count. It leaves out the messages that have been stored, or have changed their
	// state, since that count.
	AsOf string
}

func (q query) filter(f Filter) query {
	return q.text("state", string(f.State)).text("entity", f.Entity).reason(f.Reason).text("as_of", f.AsOf)
}

// reason sends even an empty reason, which chooses the dead messages that have none.
func (q query) reason(reason *string) query {
	if reason == nil {
		return q
	}
	if q != "" {
		q += "&"
	}
	return q + query("reason="+url.QueryEscape(*reason))
}

// CountOptions choose the messages to count.
type CountOptions struct {
	Filter
	// Since and Until narrow the choice by the time of the push.
	Since, Until time.Time
}

// Count counts some of a queue's messages, in as many calls as that takes. Give its AsOf to a purge, a redrive or a move
// to act on no other messages than those that were counted.
func (c *Client) Count(ctx context.Context, subject string, options CountOptions) (wire.Count, error) {
	var total wire.Count
	for after := ""; ; {
		part, err := fetch[wire.Count](ctx, c, &call{
			method: http.MethodGet, path: "/v1/queues/" + subject + "/count", invalid: checkSubject(subject), expect: `"as_of"`,
			query: query("").filter(options.Filter).time("since", options.Since).time("until", options.Until).
				text("after", after),
		})
		if err != nil {
			return wire.Count{}, err
		}
		total.Ready += part.Ready
		total.Locked += part.Locked
		total.Delayed += part.Delayed
		total.Dead += part.Dead
		total.AsOf = part.AsOf
		if part.Next == nil {
			return total, nil
		}
		options.AsOf = part.AsOf
		after = *part.Next
	}
}

// DeadReasons counts the dead messages under a pattern by queue and reason, in as many calls as that takes. An empty
// pattern means all queues.
func (c *Client) DeadReasons(ctx context.Context, pattern string) (wire.DeadReasons, error) {
	type rowName struct{ subject, reason string }
	var total wire.DeadReasons
	positions := map[rowName]int{}
	for after := ""; ; {
		part, err := fetch[wire.DeadReasons](ctx, c, &call{
			method: http.MethodGet, path: "/v1/dead-reasons", expect: `"reasons"`,
			query: query("").text("pattern", pattern).text("as_of", total.AsOf).text("after", after),
		})
		if err != nil {
			return wire.DeadReasons{}, err
		}
		for _, row := range part.Reasons {
			name := rowName{subject: row.Subject, reason: row.Reason}
			if position, seen := positions[name]; seen {
				total.Reasons[position].Count += row.Count
				total.Reasons[position].Expired += row.Expired
				continue
			}
			positions[name] = len(total.Reasons)
			total.Reasons = append(total.Reasons, row)
		}
		total.AsOf = part.AsOf
		if part.Next == nil {
			return total, nil
		}
		after = *part.Next
	}
}

// PeekFiltered is [Client.Peek] for the messages that a filter chooses, which must have no AsOf. With a Reason, a page may
// be short or empty although another follows.
func (c *Client) PeekFiltered(ctx context.Context, subject string, filter Filter, page Page) (MessagePage, error) {
	return fetch[MessagePage](ctx, c, &call{
		method: http.MethodGet, path: "/v1/queues/" + subject + "/messages", invalid: checkSubject(subject),
		query: page.query().filter(filter), expect: `"messages"`,
	})
}

// PurgeFiltered is [Client.Purge] for the messages that a filter chooses, which must have a State.
func (c *Client) PurgeFiltered(ctx context.Context, subject string, filter Filter) (int64, error) {
	answer, err := fetch[wire.Purged](ctx, c, &call{
		method: http.MethodDelete, path: "/v1/queues/" + subject, invalid: checkSubject(subject),
		query: query("").filter(filter), repeat: ifUnapplied, slow: true, expect: `"deleted"`,
	})
	return answer.Deleted, err
}

// DeleteIfUnchanged is [Client.DeleteByID] that fails with [ErrChanged] if the message has changed its state since the
// count whose AsOf is given.
func (c *Client) DeleteIfUnchanged(ctx context.Context, subject, id, asOf string, force bool) error {
	if asOf == "" {
		return &Error{Code: codeInvalidRequest, Detail: "asOf is empty; give the AsOf of a count"}
	}
	removal := messageCall(http.MethodDelete, subject, id)
	removal.query = query("").flag("force", force).text("as_of", asOf)
	return c.remove(ctx, removal)
}

// Copies returns the ids, by queue, of the other stored messages that a push made of the same message: its copies, or its
// original and the other copies. The message itself need not be stored any more.
func (c *Client) Copies(ctx context.Context, id string) (wire.Copies, error) {
	answer, err := fetch[wire.StoredCopies](ctx, c, &call{
		method: http.MethodGet, path: "/v1/messages/" + id + "/copies", invalid: checkID(id), expect: `"copies"`,
	})
	return answer.Copies, err
}
