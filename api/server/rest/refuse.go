package rest

import (
	"context"
	"errors"
	"net/http"

	"github.com/busq/busq/api/server/codec"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
)

// ProblemFor converts an error that the call is about to report, counts it, and logs it if it is internal.
func (c *Call) ProblemFor(err error) *wire.Problem {
	if errors.Is(err, context.Canceled) && c.Ctx.Err() != nil {
		err = context.Cause(c.Ctx)
	}
	p := problem.Of(err)
	if p == problem.ErrInternal {
		c.Logger.Error("a call failed", "route", c.endpoint.Method+" "+c.endpoint.Path, "error", err)
	}
	if p != problem.ErrHungUp {
		c.Metrics.CountProblem(p.Code)
	}
	return p
}

// refuse answers with an error, unless an answer has begun.
func (c *Call) refuse(err error) {
	if c.Writer.Written() {
		return
	}
	p := c.ProblemFor(err)
	switch p.Status {
	case http.StatusUnauthorized:
		c.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		c.Header().Set("Retry-After", "1")
	}
	if p == errDraining {
		c.Header().Set("Connection", "close")
	}
	if c.Header()["Retry-After"] != nil && c.FromEventSource() {
		c.refuseForNow(p)
		return
	}
	answer := codec.NewBuffer()
	defer answer.Free()
	if c.expectsUnreadBody() {
		defer c.discardBody()()
	}
	c.Respond(p.Status, ProblemType, answer.Problem(p).Raw("\n").Bytes)
}

// FromEventSource reports whether the caller looks like a browser's EventSource,
// which can give its token only in the query. The options may not have been read yet.
func (c *Call) FromEventSource() bool {
	return c.Request.Method == http.MethodGet && c.WantsStream() && c.Request.URL.Query().Has(accessToken)
}

// refuseForNow sends a temporary refusal as a stream that ends at once. EventSource
// reconnects after that, but gives up for good on any status but 200.
func (c *Call) refuseForNow(p *wire.Problem) {
	event := codec.NewBuffer()
	defer event.Free()
	c.Respond(http.StatusOK, EventStreamType, event.Raw("retry: 1000\nevent: refused\ndata: ").Problem(p).Raw("\n\n").Bytes)
}

var errDraining = problem.New(wire.CodeUnavailable, "this node is shutting down; call another")
