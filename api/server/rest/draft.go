package rest

import (
	"slices"
	"strings"

	"github.com/busq/busq/api/server/codec"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue/state"
)

var draftOptions = slices.DeleteFunc(wire.DraftFields(), func(field wire.DraftField) bool { return !field.Option })

// DraftOptions names the query options that Draft reads, for a Route.
func DraftOptions() string {
	var names []string
	for _, field := range draftOptions {
		names = append(names, field.Name)
	}
	return strings.Join(names, " ") + " text"
}

// Draft reads and checks a message to push, whose options are in the query and whose payload is the body.
func (c *Call) Draft(subject string) state.Draft {
	draft := &wire.Draft{Subject: subject, Meta: c.metaEntries()}
	for i := range draftOptions {
		field := &draftOptions[i]
		if o := c.option(field.Name); o.given {
			c.Fail(field.Set(draft, o.value))
		}
	}
	if kind := c.Request.Header.Get("Content-Type"); draft.Binary && kind != "" && draft.Meta["content-type"] == "" {
		draft.Meta = withEntry(draft.Meta, "content-type", kind)
	}
	c.Fail(draft.Validate())

	payload := c.Body
	if !draft.Binary {
		payload = c.Payload(wire.MaxQueuePayloadBytes)
	} else if c.Flag("text", false) {
		c.Fail(problem.Invalid("binary and text both say what the body is; give one"))
	}
	return codec.StoredDraft(draft, payload, c.skew)
}
