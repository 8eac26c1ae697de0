// Package sqs is the front door for programs written for Amazon SQS. It translates their calls for queue.Service,
// and decides nothing: rights, order and limits on a queue are the service's.
//
// A call goes through NewCall, ReadSignature, Door.Verify, Call.Decode and Door.Serve, in that order. Between them,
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

// A Door serves the SQS calls of one node.
type Door struct {
	service *queue.Service
	// signingKeys is by credential: a key id with a day and a region.
	signingKeys cache[string, []byte]
	queues      cache[queueKey, cachedQueue]
}

// New returns the door to a queue service.
func New(service *queue.Service) *Door { return &Door{service: service} }

// An action is one of SQS's calls.
type action struct {
	newInput func() any
	serve    func(*Door, context.Context, *Call) (any, error)
}

func newAction[Input, Output any](serve func(*Door, context.Context, *Call, *Input) (Output, error)) action {
	return action{
		newInput: func() any { return new(Input) },
		serve:    func(d *Door, ctx context.Context, c *Call) (any, error) { return serve(d, ctx, c, c.input.(*Input)) },
	}
}

// none is the output of an action that has none.
type none struct{}

var actions = map[string]action{
	"SendMessage":                  newAction((*Door).sendMessage),
	"SendMessageBatch":             newAction((*Door).sendMessageBatch),
	"ReceiveMessage":               newAction((*Door).receiveMessage),
	"DeleteMessage":                newAction((*Door).deleteMessage),
	"DeleteMessageBatch":           newAction((*Door).deleteMessageBatch),
	"ChangeMessageVisibility":      newAction((*Door).changeVisibility),
	"ChangeMessageVisibilityBatch": newAction((*Door).changeVisibilityBatch),

	"CreateQueue":        newAction((*Door).createQueue),
	"DeleteQueue":        newAction((*Door).deleteQueue),
	"PurgeQueue":         newAction((*Door).purgeQueue),
	"GetQueueUrl":        newAction((*Door).getQueueURL),
	"ListQueues":         newAction((*Door).listQueues),
	"GetQueueAttributes": newAction((*Door).getQueueAttributes),
	"SetQueueAttributes": newAction((*Door).setQueueAttributes),
	"TagQueue":           newAction((*Door).tagQueue),
	"UntagQueue":         newAction((*Door).untagQueue),
	"ListQueueTags":      newAction((*Door).listQueueTags),

	"ListDeadLetterSourceQueues": newAction((*Door).listDeadLetterSources),
	"StartMessageMoveTask":       newAction((*Door).startMoveTask),
	"CancelMessageMoveTask":      newAction((*Door).cancelMoveTask),
	"ListMessageMoveTasks":       newAction((*Door).listMoveTasks),

	"AddPermission":    newAction((*Door).refusePermission),
	"RemovePermission": newAction((*Door).refusePermission),
}

// Actions lists the names that Call.Action can have.
func Actions() []string { return slices.Sorted(maps.Keys(actions)) }

// Serve carries out a call that has been verified and decoded, and returns the body of its answer.
func (d *Door) Serve(ctx context.Context, c *Call) ([]byte, error) {
	output, err := actions[c.action].serve(d, ctx, c)
	if err != nil {
		return nil, err
	}
	if c.speaksJSON {
		return encodeJSON(output)
	}
	return encodeXML(c.action, c.id, output)
}

const noPermissions = "busq has no queue policies; a key has its token's rights, so issue a token that is confined to the queue"

func (*Door) refusePermission(context.Context, *Call, *none) (none, error) {
	return none{}, unsupportedOperation.fault(noPermissions)
}
