// Package problem is the catalogue of errors that callers are shown. It imports nothing else of busq, so that every
// layer can name the cause of a failure with the code that the API reports.
package problem

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

// A Problem is an error's body, as RFC 9457 lays it out.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   Code   `json:"code"`
	// Detail names the cause and the fix.
	Detail string `json:"detail"`
	// Details is what a receiver attached to its rejection.
	Details json.RawMessage `json:"details,omitzero"`
	// ID is the queued request that was rejected or got no reply.
	ID string `json:"id,omitzero"`
	// Moved is how many messages a move had moved when it stopped.
	Moved *int64 `json:"moved,omitzero"`
}

// New formats the detail, and fills in the status and title that go with the code.
func New(code Code, format string, args ...any) *Problem {
	detail := fmt.Sprintf(format, args...)
	return &Problem{Title: http.StatusText(code.Status()), Status: code.Status(), Code: code, Detail: detail}
}

func (p *Problem) Error() string { return string(p.Code) + ": " + p.Detail }

// Invalid is a problem with the code invalid_request.
func Invalid(format string, args ...any) *Problem {
	return New(CodeInvalidRequest, format, args...)
}

// Of gives any error its code. The result may be shared.
func Of(err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	if errors.Is(err, context.Canceled) {
		return ErrHungUp
	}
	return ErrInternal
}

var (
	// Only a caller that closed its own half of the connection reads this.
	ErrHungUp   = New(CodeOutcomeUnknown, "the caller hung up before the answer; keep the connection open")
	ErrInternal = New(CodeInternal, "the node failed to serve the call; its log has the cause")
)
