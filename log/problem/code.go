package problem

import (
	"maps"
	"net/http"
	"slices"
)

// A Code names a kind of failure. Codes are stable; details are for people.
type Code string

// The catalogue of codes.
const (
	CodeInvalidSubject   Code = "invalid_subject"
	CodeInvalidPayload   Code = "invalid_payload"
	CodeInvalidRequest   Code = "invalid_request"
	CodeUnauthorized     Code = "unauthorized"
	CodeForbidden        Code = "forbidden"
	CodeNotFound         Code = "not_found"
	CodeNoReceiver       Code = "no_receiver"
	CodeSubscriptionGone Code = "subscription_gone"
	CodeRequestGone      Code = "request_gone"
	CodeMethodNotAllowed Code = "method_not_allowed"
	CodeTooLarge         Code = "too_large"
	CodeLockLost         Code = "lock_lost"
	CodeLocked           Code = "locked"
	CodeHopLimit         Code = "hop_limit"
	CodeKeyReused        Code = "key_reused"
	CodeRejected         Code = "rejected"
	CodeNoReply          Code = "no_reply"
	CodeRateLimited      Code = "rate_limited"
	CodeReceiverBusy     Code = "receiver_busy"
	CodeQueueFull        Code = "queue_full"
	CodeOverloaded       Code = "overloaded"
	CodeUnavailable      Code = "unavailable"
	CodeOutcomeUnknown   Code = "outcome_unknown"
	CodeTimeout          Code = "timeout"
	CodeDiskFull         Code = "disk_full"
	// CodeUpgradeNeeded is a call that needs a newer format, and CodeUpgradeBlocked an upgrade that a member is not ready for.
	CodeUpgradeNeeded  Code = "upgrade_needed"
	CodeUpgradeBlocked Code = "upgrade_blocked"
	// CodeProjectFull is a push that would take a project past its max_bytes.
	CodeProjectFull Code = "project_full"
	// CodeChanged is a delete of a message that has changed its state since the position that the call names.
	CodeChanged Code = "changed"
	// CodeCancelled is a queued request that was cancelled before it was answered.
	CodeCancelled Code = "cancelled"
	// CodeParentNotWaiting is a push of a child whose parent does not wait for children.
	CodeParentNotWaiting Code = "parent_not_waiting"
	// CodeInternal is a fault in busq itself. The node's log has the cause.
	CodeInternal Code = "internal"
)

var statuses = map[Code]int{
	CodeInvalidSubject:   http.StatusBadRequest,
	CodeInvalidPayload:   http.StatusBadRequest,
	CodeInvalidRequest:   http.StatusBadRequest,
	CodeUnauthorized:     http.StatusUnauthorized,
	CodeForbidden:        http.StatusForbidden,
	CodeNotFound:         http.StatusNotFound,
	CodeNoReceiver:       http.StatusNotFound,
	CodeSubscriptionGone: http.StatusNotFound,
	CodeRequestGone:      http.StatusNotFound,
	CodeMethodNotAllowed: http.StatusMethodNotAllowed,
	CodeTooLarge:         http.StatusRequestEntityTooLarge,
	CodeLockLost:         http.StatusConflict,
	CodeLocked:           http.StatusConflict,
	CodeChanged:          http.StatusConflict,
	CodeParentNotWaiting: http.StatusConflict,
	CodeUpgradeNeeded:    http.StatusConflict,
	CodeUpgradeBlocked:   http.StatusConflict,
	CodeHopLimit:         http.StatusUnprocessableEntity,
	CodeKeyReused:        http.StatusUnprocessableEntity,
	CodeRejected:         http.StatusFailedDependency,
	CodeNoReply:          http.StatusFailedDependency,
	CodeCancelled:        http.StatusFailedDependency,
	CodeRateLimited:      http.StatusTooManyRequests,
	CodeReceiverBusy:     http.StatusTooManyRequests,
	CodeQueueFull:        http.StatusTooManyRequests,
	CodeProjectFull:      http.StatusTooManyRequests,
	CodeOverloaded:       http.StatusTooManyRequests,
	CodeUnavailable:      http.StatusServiceUnavailable,
	CodeOutcomeUnknown:   http.StatusServiceUnavailable,
	CodeTimeout:          http.StatusGatewayTimeout,
	CodeDiskFull:         http.StatusInsufficientStorage,
	CodeInternal:         http.StatusInternalServerError,
}

// Codes lists the catalogue, sorted.
func Codes() []Code { return slices.Sorted(maps.Keys(statuses)) }

// Status is the HTTP status that carries the code; 500 for one it does not know.
func (c Code) Status() int {
	if status, known := statuses[c]; known {
		return status
	}
	return http.StatusInternalServerError
}
