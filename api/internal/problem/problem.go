// Package problem makes the errors that callers are shown, and gives any other error its code.
package problem

import (
	"context"
	"errors"
	"fmt"

	"github.com/busq/busq/api/wire"
)

func New(code wire.Code, format string, args ...any) *wire.Problem {
	return wire.NewProblem(code, fmt.Sprintf(format, args...))
}

func Invalid(format string, args ...any) *wire.Problem {
	return New(wire.CodeInvalidRequest, format, args...)
}

// Of gives any error its code. The result may be shared.
func Of(err error) *wire.Problem {
	if p, ok := errors.AsType[*wire.Problem](err); ok {
		return p
	}
	if errors.Is(err, context.Canceled) {
		return ErrHungUp
	}
	return ErrInternal
}

var (
	// Only a caller that closed its own half of the connection reads this.
	ErrHungUp   = New(wire.CodeOutcomeUnknown, "the caller hung up before the answer; keep the connection open")
	ErrInternal = New(wire.CodeInternal, "the node failed to serve the call; its log has the cause")
)
