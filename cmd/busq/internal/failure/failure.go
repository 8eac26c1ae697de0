// Package failure holds the errors that the command line finds by itself, and gives every error its exit status.
// These errors use the API's codes, so that a script meets only one set of codes.
package failure

import (
	"context"
	"errors"
	"fmt"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

// The exit statuses. Scripts depend on them.
const (
	ExitOK          = 0
	ExitFailed      = 1
	ExitUsage       = 2
	ExitNothing     = 3
	ExitDenied      = 4
	ExitConflict    = 5
	ExitUnanswered  = 6
	ExitTryLater    = 7
	ExitUnknown     = 8
	ExitInterrupted = 130
)

// ExitHelp describes the exit statuses for --help.
const ExitHelp = `Exit status:
  0  done                        5  a lock is lost or held; a parent is not waiting
  1  any other failure           6  a request got no answer, or a rejection
  2  bad usage or input          7  not applied: unreachable, busy or full
  3  no message, or not found    8  it may or may not have been applied
  4  no token, or not allowed  130  interrupted`

var exitByCode = map[wire.Code]int{
	wire.CodeInvalidSubject:   ExitUsage,
	wire.CodeInvalidPayload:   ExitUsage,
	wire.CodeInvalidRequest:   ExitUsage,
	wire.CodeTooLarge:         ExitUsage,
	wire.CodeHopLimit:         ExitUsage,
	wire.CodeKeyReused:        ExitUsage,
	wire.CodeNotFound:         ExitNothing,
	wire.CodeRequestGone:      ExitNothing,
	wire.CodeUnauthorized:     ExitDenied,
	wire.CodeForbidden:        ExitDenied,
	wire.CodeLockLost:         ExitConflict,
	wire.CodeLocked:           ExitConflict,
	wire.CodeParentNotWaiting: ExitConflict,
	wire.CodeCancelled:        ExitUnanswered,
	wire.CodeNoReceiver:       ExitUnanswered,
	wire.CodeRejected:         ExitUnanswered,
	wire.CodeNoReply:          ExitUnanswered,
	wire.CodeReceiverBusy:     ExitUnanswered,
	wire.CodeTimeout:          ExitUnanswered,
	wire.CodeRateLimited:      ExitTryLater,
	wire.CodeQueueFull:        ExitTryLater,
	wire.CodeProjectFull:      ExitTryLater,
	wire.CodeOverloaded:       ExitTryLater,
	wire.CodeUnavailable:      ExitTryLater,
	wire.CodeDiskFull:         ExitTryLater,
	wire.CodeOutcomeUnknown:   ExitUnknown,
}

// ExitStatus returns the status with which the program ends after the error.
func ExitStatus(err error) int {
	if errors.Is(err, context.Canceled) {
		return ExitInterrupted
	}
	if status, known := exitByCode[Code(err)]; known {
		return status
	}
	return ExitFailed
}

// ErrInterrupted is the error of a command that was stopped by a signal.
var ErrInterrupted error = interrupted{}

type interrupted struct{}

func (interrupted) Error() string { return "interrupted" }
func (interrupted) Unwrap() error { return context.Canceled }

type codedError struct {
	code   wire.Code
	detail string
}

func (e *codedError) Error() string { return e.detail }

// New returns an error that has one of the API's codes.
func New(code wire.Code, format string, values ...any) error {
	return &codedError{code: code, detail: fmt.Sprintf(format, values...)}
}

// Usage returns an error for a bad command line or bad input.
func Usage(format string, values ...any) error {
	return New(wire.CodeInvalidRequest, format, values...)
}

// FromCheck converts the error of one of the server's own checks, which the command line calls on a file before it
// sends any of it. The result keeps the code, and leaves the code out of its text. A nil error stays nil.
func FromCheck(err error) error {
	if err == nil || Code(err) != "" {
		return err
	}
	if problem, ok := errors.AsType[*wire.Problem](err); ok {
		return New(problem.Code, "%s", problem.Detail)
	}
	return Usage("%v", err)
}

// Code returns the API's code for an error from this package or from the client. It is empty for any other error.
func Code(err error) wire.Code {
	if own, ok := errors.AsType[*codedError](err); ok {
		return own.code
	}
	return wire.Code(client.Code(err))
}

// Unfinished adds to an error how far a long operation got, and what the user should do to finish it.
func Unfinished(err error, progress, remedy string) error {
	if errors.Is(err, context.Canceled) {
		err = ErrInterrupted
	}
	return fmt.Errorf("%w\n%s. To finish, %s", err, progress, remedy)
}
