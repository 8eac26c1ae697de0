// Package sqs serves programs that were written for Amazon SQS. It only translates their calls for queue.Service, which
// enforces rights, order and limits.
//
// A call goes through NewCall, ReadSignature, Handler.Verify, Call.Decode and Handler.Serve, in that order. Between those
// steps, package rest finds the token, admits the call and reads its body, as it does for a native call. The two wire
// formats, JSON 1.0 and Query with XML, share the input and output types of each action.
//
// Each node caches the attributes of queues. A send or a receive names the version of the attributes that it used, and
// the state machine refuses it if they have changed since, so a stale cache costs only a retry.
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
	// signingKeys holds the key that last verified each signer.
	signingKeys cache[signer, []byte]
	queues      cache[queueKey, cachedQueue]
}

// New returns the handler for a queue service.
func New(service *queue.Service) *Handler { return &Handler{service: service} }

// An action is one operation of the SQS API, such as SendMessage.
type action struct {
	newInput func() any
	serve    func(*Handler, context.Context, *Call) (any, error)
}

func newAction[Input, Output any](serve func(*Handler, context.Context, *Call, *Input) (Output, error)) action {
	return action{
		newInput: func() any { return new(Input) },
		serve: func(h *Handler, ctx context.Context, c *Call) (any, error) {
			return serve(h, ctx, c, c.input.(*Input))
		},
	}
}

// none stands for the input or the output of an action that has no fields.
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
