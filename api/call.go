package api

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/gin-gonic/gin"

	"github.com/busq/busq/api/auth"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/queue"
)

// A call is one request being served.
//
// Its readers of parameters, options and the body return a usable value and
// keep the first fault in err, so a handler reads all its input and then checks
// once. Nothing may use a call after its handler returns, but slices of its body
// stay valid.
type call struct {
	api      *API
	endpoint *endpoint
	request  *http.Request
	writer   gin.ResponseWriter
	params   gin.Params

	// ctx ends when the caller hangs up. For a call that waits it also ends, with
	// the cause as its error, when the token does or the node drains.
	ctx     context.Context
	token   *auth.Token
	project string
	options [maxOptions]option
	body    []byte
	err     error

	// heldBytes is this call's share of the node's bytes in flight.
	heldBytes int64
}

// fail notes a fault, unless it is nil or follows another.
func (c *call) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// param returns a parameter of the path, by position.
func (c *call) param(position int) string {
	value := c.params[position].Value
	if c.request.URL.RawPath == "" {
		return value
	}
	unescaped, _ := url.PathUnescape(value) // net/http has parsed it once already
	return unescaped
}

// sendTo checks that name is a subject, and one that the token may send to.
func (c *call) sendTo(name string) string {
	c.confine(name, subject.Check(name), c.token.Send, "send to")
	return name
}

// receiveFrom checks that pattern is one, and that the token may receive from it.
func (c *call) receiveFrom(pattern string) string {
	c.confine(pattern, subject.CheckPattern(pattern), c.token.Receive, "receive from")
	return pattern
}

// inspect checks that name is a subject, and one that the token may receive from.
func (c *call) inspect(name string) string {
	c.confine(name, subject.Check(name), c.token.Receive, "receive from")
	return name
}

func (c *call) confine(name string, malformed error, limit subject.Limit, verb string) {
	switch {
	case c.err != nil:
	case malformed != nil:
		c.err = problem(wire.CodeInvalidSubject, "%v", malformed)
	case limit.Allows(name):
	case len(limit) == 0:
		c.err = problem(wire.CodeForbidden, "this token may not %s %q, or any subject", verb, name)
	default:
		c.err = problem(wire.CodeForbidden, "this token may not %s %q; it is confined to %s", verb, name, strings.Join(limit, ", "))
	}
}

// caller is the call's token, as the queue knows it.
func (c *call) caller() queue.Caller {
	return queue.Caller{Project: c.project, TokenID: c.token.ID, Name: c.token.Name, Send: c.token.Send, Receive: c.token.Receive}
}

// idempotencyKey returns the header's value, or "" without one.
func (c *call) idempotencyKey() string {
	keys := c.request.Header[wire.HeaderIdempotencyKey]
	if len(keys) == 0 {
		return ""
	}
	if len(keys) > 1 || keys[0] == "" || len(keys[0]) > wire.MaxIdempotencyKeyBytes {
		c.fail(invalid("send one Idempotency-Key of 1 to %d bytes", wire.MaxIdempotencyKeyBytes))
	}
	return keys[0]
}

// wantsStream reports whether the caller asks for an event stream.
func (c *call) wantsStream() bool {
	return strings.Contains(c.request.Header.Get("Accept"), "text/event-stream")
}
