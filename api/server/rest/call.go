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
// keep the first error in Err, so a handler reads all its input and then checks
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
	// signedBody is the body as it arrived, which an SQS signature covers. Body is the same without a byte-order mark.
	Body, signedBody []byte
	Err              error
	// skew is added to a time that the caller gives, in milliseconds, to make cluster time.
	skew int64

	// Admission holds the call's place under the node's limits on calls and memory.
	Admission queue.Admission
	// bodyBegun is set once reading the body has begun, and bodyRead once no more of it will come.
	bodyBegun, bodyRead bool
}

// Fail records an error in Err, unless Err already holds one.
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

// MaySend returns an error unless name is a subject that the token may send to. It is for the bus: the queue
// service checks its own calls.
func (c *Call) MaySend(name string) error { return new(c.Caller()).MaySend(name) }

// ReceiveFrom checks that pattern is well formed, and that the token may receive from it.
func (c *Call) ReceiveFrom(pattern string) string {
	c.Fail(new(c.Caller()).MayReceive(pattern))
	return pattern
}

// Caller returns the call's token in the form that the queue service takes.
func (c *Call) Caller() queue.Caller {
	return queue.Caller{
		Project: c.Project, TokenID: c.Token.ID, Name: c.Token.Name, Send: c.Token.Send, Receive: c.Token.Receive,
		Role: c.Token.Role,
	}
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
