package client

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/wire"
)

// Error is a refusal by the cluster, or a failure to reach it. [errors.Is] compares two of them by Code.
type Error struct {
	// Code is one of the API's stable codes. It is empty for an answer that did not come from busq.
	Code string `json:"code"`
	// Detail names the cause and the mend.
	Detail string `json:"detail"`
	// Details is what a receiver attached to its rejection.
	Details jsontext.Value `json:"details,omitzero"`
	// Status is the HTTP status, or 0 if there was no answer.
	Status int `json:"status,omitzero"`
	// Failed lists the receipts that no longer held, for [ErrLockLost]. The call's other receipts took effect.
	Failed []string `json:"failed,omitempty"`

	cause      error
	retryAfter time.Duration
}

// The errors that programs commonly act on, for [errors.Is].
var (
	ErrUnauthorized   error = &Error{Code: "unauthorized", Detail: "the token is not valid"}
	ErrForbidden      error = &Error{Code: "forbidden", Detail: "the token may not do that"}
	ErrNotFound       error = &Error{Code: "not_found", Detail: "it does not exist"}
	ErrLockLost       error = &Error{Code: codeLockLost, Detail: "the lock no longer holds its message"}
	ErrLocked         error = &Error{Code: "locked", Detail: "the message is locked"}
	ErrQueueFull      error = &Error{Code: "queue_full", Detail: "the queue is full"}
	ErrNoReceiver     error = &Error{Code: "no_receiver", Detail: "no receiver is listening"}
	ErrRejected       error = &Error{Code: codeRejected, Detail: "the request was rejected"}
	ErrNoReply        error = &Error{Code: codeNoReply, Detail: "the receiver finished without replying"}
	ErrReceiverBusy   error = &Error{Code: codeReceiverBusy, Detail: "receiver is busy"}
	ErrTimeout        error = &Error{Code: "timeout", Detail: "no reply came in time"}
	ErrUnavailable    error = &Error{Code: codeUnavailable, Detail: "the call was not applied"}
	ErrOutcomeUnknown error = &Error{Code: codeOutcomeUnknown, Detail: "the call may have been applied"}
)

// ErrClosed is the error of a call on a client that was closed.
var ErrClosed = errors.New("the client is closed")

const (
	codeInvalidPayload   = string(wire.CodeInvalidPayload)
	codeInvalidRequest   = string(wire.CodeInvalidRequest)
	codeInvalidSubject   = string(wire.CodeInvalidSubject)
	codeLockLost         = string(wire.CodeLockLost)
	codeNoReply          = string(wire.CodeNoReply)
	codeOutcomeUnknown   = string(wire.CodeOutcomeUnknown)
	codeOverloaded       = string(wire.CodeOverloaded)
	codeReceiverBusy     = string(wire.CodeReceiverBusy)
	codeRejected         = string(wire.CodeRejected)
	codeRequestGone      = string(wire.CodeRequestGone)
	codeSubscriptionGone = string(wire.CodeSubscriptionGone)
	codeUnavailable      = string(wire.CodeUnavailable)
)

func (e *Error) Error() string {
	if e.Code == "" {
		return e.Detail
	}
	return e.Code + ": " + e.Detail
}

// Is reports whether target is an Error with the same code.
func (e *Error) Is(target error) bool {
	other, ok := target.(*Error)
	return ok && e.Code != "" && e.Code == other.Code
}

// Unwrap returns the network's error, if that was the cause.
func (e *Error) Unwrap() error { return e.cause }

// Code returns the code of an [Error] in err's chain, or "".
func Code(err error) string {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Code
	}
	return ""
}

// transient reports whether the same call could succeed later with nothing changed.
func transient(err error) bool {
	code := Code(err)
	return code == codeUnavailable || code == codeOutcomeUnknown || code == codeOverloaded
}

func refusal(from *node, response *http.Response, body []byte) *Error {
	failure := &Error{}
	if decode(body, failure) != nil || failure.Code == "" {
		failure = &Error{Detail: fmt.Sprintf("%s answered %s, which is not an answer of busq's", from.url, response.Status)}
		if response.StatusCode >= http.StatusInternalServerError {
			failure.Code = codeOutcomeUnknown // a proxy does not say how far the call got
		}
	}
	failure.Status = response.StatusCode
	if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil {
		failure.retryAfter = time.Duration(seconds) * time.Second
	}
	return failure
}
