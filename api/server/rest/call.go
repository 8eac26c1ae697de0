// Package rest takes each HTTP call along one path, in serve.go: token, role, options, admission, body, handler. So a
// handler never sees a role, an option or a body that its route does not take. A call for the SQS API takes the same
// steps in sqs.go.
package rest

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/gin-gonic/gin"

	"github.com/busq/busq/api/server/auth"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue"
)

// A Call is one request being served.
//
// Its readers of parameters, options and the body return a usable value and
// keep the first fault in Err, so a handler reads all its input and then checks
// once. Nothing may use a call after its handler returns, but slices of its body
// stay valid.
type Call struct {
	*Backend
	endpoint *endpoint
	Request  *http.Request
	Writer   gin.ResponseWriter
	params   gin.Params

	// Ctx ends when the caller hangs up. For a call that waits it also ends, with
	// the cause as its error, when the token does or the node drains.
	Ctx     context.Context
	Token   *auth.Token
	Project string
	options [maxOptions]option
	// Body is signedBody without a byte-order mark.
	Body, signedBody []byte
	Err              error
	// skew is what turns a time that the caller gives into cluster time.
	skew int64

	// Admission is the call's share of the node. bodyRead is set once no more of the body will come.
	Admission           queue.Admission
	bodyBegun, bodyRead bool
}

// Fail notes a fault, unless it is nil or follows another.
func (c *Call) Fail(err error) {
	if c.Err == nil {
		c.Err = err
	}
}

// Param returns a parameter of the path, by position.
func (c *Call) Param(position int) string {
	value := c.params[position].Value
	if c.Request.URL.RawPath == "" {
		return value
	}
	unescaped, _ := url.PathUnescape(value) // net/http has parsed it once already
	return unescaped
}

// MaySend says why a name is not a subject that the token may send to, or is nil. It is for the bus: the queue
// service checks its own calls.
func (c *Call) MaySend(name string) error { return new(c.Caller()).MaySend(name) }

// ReceiveFrom checks that pattern is one, and that the token may receive from it.
func (c *Call) ReceiveFrom(pattern string) string {
	c.Fail(new(c.Caller()).MayReceive(pattern))
	return pattern
}

// Caller is the call's token, as the queue knows it.
func (c *Call) Caller() queue.Caller {
	return queue.Caller{Project: c.Project, TokenID: c.Token.ID, Name: c.Token.Name, Send: c.Token.Send, Receive: c.Token.Receive, Role: c.Token.Role}
}

// IdempotencyKey returns the header's value, or "" without one.
func (c *Call) IdempotencyKey() string {
	keys := c.Request.Header[wire.HeaderIdempotencyKey]
	if len(keys) == 0 {
		return ""
	}
	if len(keys) > 1 || keys[0] == "" || len(keys[0]) > wire.MaxIdempotencyKeyBytes {
		c.Fail(problem.Invalid("send one Idempotency-Key of 1 to %d bytes", wire.MaxIdempotencyKeyBytes))
	}
	return keys[0]
}

// WantsStream reports whether the caller asks for an event stream.
func (c *Call) WantsStream() bool {
	return strings.Contains(c.Request.Header.Get("Accept"), "text/event-stream")
}
