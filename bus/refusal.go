package bus

import (
	"fmt"

	"github.com/busq/busq/log/problem"
)

// A Refusal is a failure with one of the API's codes.
type Refusal struct {
	Code, Detail string
	// Details is the JSON that a receiver attached to its rejection.
	Details []byte
}

func (r *Refusal) Error() string { return r.Code + ": " + r.Detail }

// Unwrap returns the refusal as a *problem.Problem.
func (r *Refusal) Unwrap() error {
	problem := problem.New(problem.Code(r.Code), "%s", r.Detail)
	problem.Details = r.Details
	return problem
}

const (
	codeInvalid     = "invalid_request"
	codeForbidden   = "forbidden"
	codeRejected    = "rejected"
	codeNoReply     = "no_reply"
	codeBusy        = "receiver_busy"
	codeOverloaded  = "overloaded"
	codeUnavailable = "unavailable"
	codeUnknown     = "outcome_unknown"
)

func refuse(code, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Detail: fmt.Sprintf(format, args...)}
}

var (
	errClosed           = refuse(codeUnavailable, "this node is shutting down; call another")
	errTokenEnded       = refuse("unauthorized", "the token was revoked or has expired, and its subscriptions ended with it")
	errNoReceiver       = refuse("no_receiver", "no receiver is listening for this request")
	errTimeout          = refuse("timeout", "request timed out waiting for a reply")
	errRequestGone      = refuse("request_gone", "nobody is waiting for this reply: the request was answered, timed out or was given up")
	errSubscriptionGone = refuse("subscription_gone",
		"this token has no such subscription: it was deleted, went %s without a poll, or its node restarted; subscribe again", idleLifetime)

	// Why a receiver drops out of a request without having answered.
	errReceiverEnded  = refuse(codeNoReply, "the receiver's subscription ended before it replied")
	errReceiverCutOff = refuse(codeNoReply, "the receiver's node could no longer be reached")
	errReceiverAbsent = refuse(codeNoReply, "the receiver went absent before it was handed the request")
	errReceiverFull   = refuse(codeBusy, "receiver is busy")
)

// defaultDetails stand in for the message that a receiver left out of its error.
var defaultDetails = map[string]string{
	codeRejected: "request rejected",
	codeNoReply:  "the receiver finished without replying",
	codeBusy:     errReceiverFull.Detail,
}
