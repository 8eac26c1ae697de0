package client

import (
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/wire"
)

// Error is a refusal by the cluster, or a failure to reach it. [errors.Is] compares two of them by Code.
type Error struct {
	// Code is one of the API's stable codes. It is empty for a redirect or a refusal that did not come from busq.
	Code string `json:"code"`
	// Detail names the cause and the fix.
	Detail string `json:"detail"`
	// Details is what a receiver attached to its rejection.
	Details jsontext.Value `json:"details,omitzero"`
	// Status is the HTTP status, or 0 if there was no answer.
	Status int `json:"status,omitzero"`
	// Failed lists the receipts that no longer held, for [ErrLockLost]. The call's other receipts took effect.
	Failed []string `json:"failed,omitempty"`
	// Moved is how many messages a move had moved when it stopped.
	Moved int64 `json:"moved,omitzero"`

	cause      error
	retryAfter time.Duration
	// foreign marks a refusal by a proxy, which has no code.
	foreign bool
	// unsendableTo is the address of a reply whose payload can never be sent.
	unsendableTo string
}

// The errors that programs commonly act on, for [errors.Is].
var (
	ErrUnauthorized   error = &Error{Code: "unauthorized", Detail: "the token is not valid"}
	ErrForbidden      error = &Error{Code: "forbidden", Detail: "the token may not do that"}
	ErrNotFound       error = &Error{Code: "not_found", Detail: "it does not exist"}
	ErrLockLost       error = &Error{Code: codeLockLost, Detail: "the lock no longer holds its message"}
	ErrLocked         error = &Error{Code: "locked", Detail: "the message is locked"}
	ErrChanged        error = &Error{Code: "changed", Detail: "the message or the checkpoint has changed"}
	ErrCancelled      error = &Error{Code: string(wire.CodeCancelled), Detail: "the job was cancelled"}
	ErrQueueFull      error = &Error{Code: "queue_full", Detail: "the queue is full"}
	ErrProjectFull    error = &Error{Code: "project_full", Detail: "the project is full"}
	ErrNoReceiver     error = &Error{Code: "no_receiver", Detail: "no receiver is listening"}
	ErrRejected       error = &Error{Code: codeRejected, Detail: "the request was rejected"}
	ErrNoReply        error = &Error{Code: codeNoReply, Detail: "the receiver finished without replying"}
	ErrReceiverBusy   error = &Error{Code: codeReceiverBusy, Detail: "receiver is busy"}
	ErrTimeout        error = &Error{Code: "timeout", Detail: "no reply came in time"}
	ErrUnavailable    error = &Error{Code: codeUnavailable, Detail: "the call was not applied"}
	ErrOutcomeUnknown error = &Error{Code: codeOutcomeUnknown, Detail: "the call may have been applied"}

	ErrParentNotWaiting error = &Error{Code: string(wire.CodeParentNotWaiting), Detail: "the parent no longer waits for children"}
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
	codeTooLarge         = string(wire.CodeTooLarge)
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
	failure, ok := errors.AsType[*Error](err)
	return ok && (failure.foreign || failure.Code == codeUnavailable || failure.Code == codeOutcomeUnknown ||
		failure.Code == codeOverloaded)
}
