package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/busq/busq/api/wire"
)

func problem(code wire.Code, format string, args ...any) *wire.Problem {
	return wire.NewProblem(code, fmt.Sprintf(format, args...))
}

func invalid(format string, args ...any) *wire.Problem {
	return problem(wire.CodeInvalidRequest, format, args...)
}

// problemOf gives any error its code. The result may be shared.
func problemOf(err error) *wire.Problem {
	if p, ok := errors.AsType[*wire.Problem](err); ok {
		return p
	}
	if errors.Is(err, context.Canceled) {
		return errHungUp
	}
	return errInternal
}

var (
	// Only a caller that closed its own half of the connection reads this.
	errHungUp   = problem(wire.CodeOutcomeUnknown, "the caller hung up before the answer; keep the connection open")
	errInternal = problem(wire.CodeInternal, "the node failed to serve the call; its log has the cause")
)

// problemFor is problemOf for an error that this call is about to report.
func (c *call) problemFor(err error) *wire.Problem {
	if errors.Is(err, context.Canceled) && c.ctx.Err() != nil {
		err = context.Cause(c.ctx)
	}
	p := problemOf(err)
	if p == errInternal {
		c.api.logger.Error("a call failed", "route", c.endpoint.method+" "+c.endpoint.path, "error", err)
	}
	if p != errHungUp {
		c.api.metrics.countProblem(p.Code)
	}
	return p
}

// refuse answers with an error, unless an answer has begun.
func (c *call) refuse(err error) {
	if c.writer.Written() {
		return
	}
	p := c.problemFor(err)
	switch p.Status {
	case http.StatusUnauthorized:
		c.header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		c.header().Set("Retry-After", "1")
	}
	if p == errDraining {
		c.header().Set("Connection", "close")
	}
	if c.header()["Retry-After"] != nil && c.fromEventSource() {
		c.refuseForNow(p)
		return
	}
	answer := newBuffer()
	defer answer.free()
	if c.expectsUnreadBody() {
		defer c.discardBody()()
	}
	c.respond(p.Status, problemType, answer.problem(p).raw("\n").bytes)
}

func (b *buffer) problem(p *wire.Problem) *buffer {
	b.raw(`{"title":`).text(p.Title).raw(`,"status":`).number(int64(p.Status))
	b.raw(`,"code":`).text(string(p.Code)).raw(`,"detail":`).text(p.Detail)
	if p.Moved != nil {
		b.raw(`,"moved":`).number(*p.Moved)
	}
	return b.optionalJSON(`,"details":`, p.Details).optionalText(`,"id":`, p.ID).raw("}")
}
