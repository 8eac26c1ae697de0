package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus"
	"github.com/busq/busq/raft"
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
	if refusal, ok := errors.AsType[*raft.Refusal](err); ok {
		return refusalProblem(refusal.Code, refusal.Detail, refusal.Details)
	}
	if refusal, ok := errors.AsType[*bus.Refusal](err); ok {
		return refusalProblem(refusal.Code, refusal.Detail, refusal.Details)
	}
	switch {
	case errors.Is(err, raft.ErrOutcomeUnknown):
		return problem(wire.CodeOutcomeUnknown, "%v; check before repeating the call, or send pushes and locks with an Idempotency-Key", err)
	case errors.Is(err, raft.ErrUnavailable), errors.Is(err, raft.ErrNotLeader):
		return problem(wire.CodeUnavailable, "%v; nothing was changed, so retry, on another node if there is one", err)
	case errors.Is(err, raft.ErrOverloaded):
		return problem(wire.CodeOverloaded, "%v; nothing was changed, so retry shortly", err)
	case errors.Is(err, context.Canceled):
		return errHungUp
	default:
		return errInternal
	}
}

func refusalProblem(code, detail string, details []byte) *wire.Problem {
	p := wire.NewProblem(wire.Code(code), detail)
	p.Details = details
	return p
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
	c.respond(p.Status, problemType, answer.problem(p).raw("\n").bytes)
}

func (b *buffer) problem(p *wire.Problem) *buffer {
	b.raw(`{"title":`).text(p.Title).raw(`,"status":`).number(int64(p.Status))
	b.raw(`,"code":`).text(string(p.Code)).raw(`,"detail":`).text(p.Detail)
	return b.optionalJSON(`,"details":`, p.Details).optionalText(`,"id":`, p.ID).raw("}")
}
