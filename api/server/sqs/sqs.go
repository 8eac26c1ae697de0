// Package sqs is the API for programs written for Amazon SQS. It translates their calls for queue.Service,
// and decides nothing: rights, order and limits on a queue are the service's.
//
// A call goes through NewCall, ReadSignature, Handler.Verify, Call.Decode and Handler.Serve, in that order. Between them,
// package api finds the token, admits the call and reads its body, as for a native call. Both wire formats, JSON 1.0
// and Query with XML, share the types of each action. A send or a receive names the version of the queue whose attributes
// it used, so a stale copy of them decides nothing.
package sqs

import (
	"context"
	"maps"
	"slices"

	"github.com/busq/busq/queue"
)

// A Handler serves the SQS calls of one node.
type Handler struct {
	service *queue.Service
	// signingKeys is by credential: a key id with a day and a region.
	signingKeys cache[string, []byte]
	queues      cache[queueKey, cachedQueue]
}

// New returns the handler for a queue service.
func New(service *queue.Service) *Handler { return &Handler{service: service} }

// An action is one of SQS's calls.
type action struct {
	newInput func() any
	serve    func(*Handler, context.Context, *Call) (any, error)
}

func newAction[Input, Output any](serve func(*Handler, context.Context, *Call, *Input) (Output, error)) action {
	return action{
		newInput: func() any { return new(Input) },
		serve:    func(h *Handler, ctx context.Context, c *Call) (any, error) { return serve(h, ctx, c, c.input.(*Input)) },
	}
}

// none is the output of an action that has none.
type none struct{}

var actions = map[string]action{
	"SendMessage":                  newAction((*Handler).sendMessage),
	"SendMessageBatch":             newAction((*Handler).sendMessageBatch),
	"ReceiveMessage":               newAction((*Handler).receiveMessage),
	"DeleteMessage":                newAction((*Handler).deleteMessage),
	"DeleteMessageBatch":           newAction((*Handler).deleteMessageBatch),
	"ChangeMessageVisibility":      newAction((*Handler).changeVisibility),
	"ChangeMessageVisibilityBatch": newAction((*Handler).changeVisibilityBatch),

	"CreateQueue":        newAction((*Handler).createQueue),
	"DeleteQueue":        newAction((*Handler).deleteQueue),
	"PurgeQueue":         newAction((*Handler).purgeQueue),
	"GetQueueUrl":        newAction((*Handler).getQueueURL),
	"ListQueues":         newAction((*Handler).listQueues),
	"GetQueueAttributes": newAction((*Handler).getQueueAttributes),
	"SetQueueAttributes": newAction((*Handler).setQueueAttributes),
	"TagQueue":           newAction((*Handler).tagQueue),
	"UntagQueue":         newAction((*Handler).untagQueue),
	"ListQueueTags":      newAction((*Handler).listQueueTags),

	"ListDeadLetterSourceQueues": newAction((*Handler).listDeadLetterSources),
	"StartMessageMoveTask":       newAction((*Handler).startMoveTask),
	"CancelMessageMoveTask":      newAction((*Handler).cancelMoveTask),
	"ListMessageMoveTasks":       newAction((*Handler).listMoveTasks),

	"AddPermission":    newAction((*Handler).refusePermission),
	"RemovePermission": newAction((*Handler).refusePermission),
}

// Actions lists the names that Call.Action can have.
func Actions() []string { return slices.Sorted(maps.Keys(actions)) }

// Serve carries out a call that has been verified and decoded, and returns the body of its answer.
func (h *Handler) Serve(ctx context.Context, c *Call) ([]byte, error) {
	output, err := actions[c.action].serve(h, ctx, c)
	if err != nil {
		return nil, err
	}
	if c.speaksJSON {
		return encodeJSON(output)
	}
	return encodeXML(c.action, c.id, output)
}

const noPermissions = "busq has no queue policies; a key has its token's rights, so issue a token that is confined to the queue"

func (*Handler) refusePermission(context.Context, *Call, *none) (none, error) {
	return none{}, unsupportedOperation.fault(noPermissions)
}
