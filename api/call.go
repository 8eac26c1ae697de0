package api

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/gin-gonic/gin"

	"github.com/busq/busq/api/auth"
	"github.com/busq/busq/api/wire"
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
	// body is signedBody without a byte-order mark.
	body, signedBody []byte
	err              error
	// skew is what turns a time that the caller gives into cluster time.
	skew int64

	// admission is the call's share of the node. bodyRead is set once no more of the body will come.
	admission           queue.Admission
	bodyBegun, bodyRead bool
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

// sendTo checks that name is a subject, and one that the token may send to. The queue service checks its own calls.
func (c *call) sendTo(name string) string {
	c.fail(new(c.caller()).MaySend(name))
	return name
}

// receiveFrom checks that pattern is one, and that the token may receive from it.
func (c *call) receiveFrom(pattern string) string {
	c.fail(new(c.caller()).MayReceive(pattern))
	return pattern
}

// caller is the call's token, as the queue knows it.
func (c *call) caller() queue.Caller {
	return queue.Caller{Project: c.project, TokenID: c.token.ID, Name: c.token.Name, Send: c.token.Send, Receive: c.token.Receive, Role: c.token.Role}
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
