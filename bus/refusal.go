package bus

import (
	"github.com/busq/busq/log/problem"
)

var (
	errClosed     = problem.Refuse(problem.CodeUnavailable, "this node is shutting down; call another")
	errTokenEnded = problem.Refuse(problem.CodeUnauthorized,
		"the token was revoked or has expired, and its subscriptions ended with it")
	errNoReceiver  = problem.Refuse(problem.CodeNoReceiver, "no receiver is listening for this request")
	errTimeout     = problem.Refuse(problem.CodeTimeout, "request timed out waiting for a reply")
	errRequestGone = problem.Refuse(problem.CodeRequestGone,
		"nobody is waiting for this reply: the request was answered, timed out or was given up")
	errSubscriptionGone = problem.Refuse(problem.CodeSubscriptionGone,
		"this token has no such subscription: it was deleted, went %s without a poll, or its node restarted; subscribe again",
		idleLifetime)

	// These say why a receiver drops out of a request without having answered.
	errReceiverEnded  = problem.Refuse(problem.CodeNoReply, "the receiver's subscription ended before it replied")
	errReceiverCutOff = problem.Refuse(problem.CodeNoReply, "the receiver's node could no longer be reached")
	errReceiverAbsent = problem.Refuse(problem.CodeNoReply, "the receiver went absent before it was handed the request")
	errReceiverFull   = problem.Refuse(problem.CodeReceiverBusy, "receiver is busy")
)

// defaultDetails has the detail that an asker gets when a receiver replies with an error that has no message.
var defaultDetails = map[problem.Code]string{
	problem.CodeRejected:     "request rejected",
	problem.CodeNoReply:      "the receiver finished without replying",
	problem.CodeReceiverBusy: errReceiverFull.Detail,
}
