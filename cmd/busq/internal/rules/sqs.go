package rules

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/queue"
)

// sqsQueues has no delete, because deleting an SQS queue also deletes its messages.
var sqsQueues = &kind{
	name:    "sqs_queue",
	section: "sqs_queues",
	newRule: func() rule { return &sqsQueueRule{} },
	list:    listSQSQueues,
	prepare: setDeadLetterQueues,
}

type sqsQueueRule struct{ wire.SQSQueueRule }

const redriveAttribute = "RedrivePolicy"

func listSQSQueues(ctx context.Context, c *client.Client, page client.Page) (rules []rule, next *string, err error) {
	answer, err := c.SQSQueues(ctx, page)
	for _, queue := range answer.Queues {
		rules = append(rules, &sqsQueueRule{SQSQueueRule: queue})
	}
	return rules, answer.Next, err
}

func (q *sqsQueueRule) validate() error { return subject.Check(q.Name) }

func (*sqsQueueRule) normalize() {}

func (q *sqsQueueRule) checkRights(caller *queue.Caller) error {
	if caller.MaySend(q.Name) == nil {
		return nil
	}
	return caller.MayReceive(q.Name)
}

func (q *sqsQueueRule) set(ctx context.Context, c *client.Client) error {
	_, err := c.SetSQSQueue(ctx, q.SQSQueueRule)
	return err
}

// deadLetterQueue returns the name of the queue that the rule's redrive policy points to, or "".
func (q *sqsQueueRule) deadLetterQueue() string {
	var policy struct{ DeadLetterTargetArn string }
	if json.Unmarshal([]byte(q.Attributes[redriveAttribute]), &policy) != nil {
		return ""
	}
	arn := policy.DeadLetterTargetArn
	return arn[strings.LastIndex(arn, ":")+1:]
}

// setDeadLetterQueues sets the queues that others name as their dead-letter queue, since each must exist and allow
// that before it can be named. One that has a dead-letter queue of its own is only created here, without it.
func setDeadLetterQueues(ctx context.Context, c *client.Client, changes []Change) error {
	named := map[string]bool{}
	for _, change := range changes {
		named[change.rule.(*sqsQueueRule).deadLetterQueue()] = true
	}
	for _, change := range changes {
		target := *change.rule.(*sqsQueueRule)
		if !named[target.Name] || change.Action != actionAdd && target.deadLetterQueue() != "" {
			continue
		}
		target.Attributes = maps.Clone(target.Attributes)
		delete(target.Attributes, redriveAttribute)
		if err := target.set(ctx, c); err != nil {
			return fmt.Errorf("%v: %w", change, err)
		}
	}
	return nil
}
