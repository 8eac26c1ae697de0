package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

// Exit statuses. Scripts depend on them.
const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitNothing     = 3
	exitDenied      = 4
	exitConflict    = 5
	exitUnanswered  = 6
	exitTryLater    = 7
	exitUnknown     = 8
	exitInterrupted = 130
)

const exitHelp = `Exit status:
  0  done                        5  the lock is lost, or held by another
  1  any other failure           6  a request got no answer, or a rejection
  2  bad usage or input          7  not applied: unreachable, busy or full
  3  no message, or not found    8  it may or may not have been applied
  4  no token, or not allowed  130  interrupted`

var exitByCode = map[wire.Code]int{
	wire.CodeInvalidSubject: exitUsage,
	wire.CodeInvalidPayload: exitUsage,
	wire.CodeInvalidRequest: exitUsage,
	wire.CodeTooLarge:       exitUsage,
	wire.CodeHopLimit:       exitUsage,
	wire.CodeKeyReused:      exitUsage,
	wire.CodeNotFound:       exitNothing,
	wire.CodeRequestGone:    exitNothing,
	wire.CodeUnauthorized:   exitDenied,
	wire.CodeForbidden:      exitDenied,
	wire.CodeLockLost:       exitConflict,
	wire.CodeLocked:         exitConflict,
	wire.CodeNoReceiver:     exitUnanswered,
	wire.CodeRejected:       exitUnanswered,
	wire.CodeNoReply:        exitUnanswered,
	wire.CodeReceiverBusy:   exitUnanswered,
	wire.CodeTimeout:        exitUnanswered,
	wire.CodeRateLimited:    exitTryLater,
	wire.CodeQueueFull:      exitTryLater,
	wire.CodeProjectFull:    exitTryLater,
	wire.CodeOverloaded:     exitTryLater,
	wire.CodeUnavailable:    exitTryLater,
	wire.CodeDiskFull:       exitTryLater,
	wire.CodeOutcomeUnknown: exitUnknown,
}

func exitStatus(err error) int {
	if errors.Is(err, context.Canceled) {
		return exitInterrupted
	}
	if status, known := exitByCode[codeOf(err)]; known {
		return status
	}
	return exitFailed
}

// A failure is found by the command itself. It borrows the API's codes, so that scripts meet only one set.
type failure struct {
	code   wire.Code
	detail string
}

func (f *failure) Error() string { return f.detail }

func fail(code wire.Code, format string, values ...any) error {
	return &failure{code, fmt.Sprintf(format, values...)}
}

func usage(format string, values ...any) error {
	return fail(wire.CodeInvalidRequest, format, values...)
}

func codeOf(err error) wire.Code {
	if own, ok := errors.AsType[*failure](err); ok {
		return own.code
	}
	return wire.Code(client.Code(err))
}

// stoppedAfter adds to an error how far long work got, and how to finish it.
func stoppedAfter(err error, progress, remedy string) error {
	if errors.Is(err, context.Canceled) {
		err = fmt.Errorf("interrupted: %w", context.Canceled)
	}
	return fmt.Errorf("%w\n%s. To finish, %s", err, progress, remedy)
}
