package wire

import "github.com/busq/busq/log/problem"

// ProblemContentType is the media type of every error.
const ProblemContentType = "application/problem+json"

// A Problem is an error's body, as RFC 9457 lays it out.
type Problem = problem.Problem

// A Code names a kind of failure. Codes are stable; details are for people.
type Code = problem.Code

// The catalogue of codes.
const (
	CodeInvalidSubject   = problem.CodeInvalidSubject
	CodeInvalidPayload   = problem.CodeInvalidPayload
	CodeInvalidRequest   = problem.CodeInvalidRequest
	CodeUnauthorized     = problem.CodeUnauthorized
	CodeForbidden        = problem.CodeForbidden
	CodeNotFound         = problem.CodeNotFound
	CodeNoReceiver       = problem.CodeNoReceiver
	CodeSubscriptionGone = problem.CodeSubscriptionGone
	CodeRequestGone      = problem.CodeRequestGone
	CodeMethodNotAllowed = problem.CodeMethodNotAllowed
	CodeTooLarge         = problem.CodeTooLarge
	CodeLockLost         = problem.CodeLockLost
	CodeLocked           = problem.CodeLocked
	CodeChanged          = problem.CodeChanged
	CodeCancelled        = problem.CodeCancelled
	CodeParentNotWaiting = problem.CodeParentNotWaiting
	CodeHopLimit         = problem.CodeHopLimit
	CodeKeyReused        = problem.CodeKeyReused
	CodeRejected         = problem.CodeRejected
	CodeNoReply          = problem.CodeNoReply
	CodeRateLimited      = problem.CodeRateLimited
	CodeReceiverBusy     = problem.CodeReceiverBusy
	CodeQueueFull        = problem.CodeQueueFull
	CodeOverloaded       = problem.CodeOverloaded
	CodeUnavailable      = problem.CodeUnavailable
	CodeOutcomeUnknown   = problem.CodeOutcomeUnknown
	CodeTimeout          = problem.CodeTimeout
	CodeDiskFull         = problem.CodeDiskFull
	CodeUpgradeNeeded    = problem.CodeUpgradeNeeded
	CodeUpgradeBlocked   = problem.CodeUpgradeBlocked
	CodeProjectFull      = problem.CodeProjectFull
	CodeInternal         = problem.CodeInternal
)

// Codes lists the catalogue, sorted.
func Codes() []Code { return problem.Codes() }

// NewProblem fills in the status and title that go with a code.
func NewProblem(code Code, detail string) *Problem { return problem.New(code, "%s", detail) }
