package workload

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/check"
	"github.com/busq/busq/bench/harness/rest"
)

// The errors of SQS that a lane expects.
const (
	sqsNoQueue        wire.Code = "AWS.SimpleQueueService.NonExistentQueue"
	sqsReceiptExpired wire.Code = "InvalidParameterValue"
)

// fields are the input of an SQS action, or an entry in it.
type fields = map[string]any

// An sqs lane works a queue and its dead-letter queue through the SQS API, and reads both through the native one.
type sqs struct {
	check.SQS
	lane *Lane
	keys wire.SQSCredentials
	fifo bool
}

func newStandardSQS(l *Lane) (script, check.History) { return newSQS(l, false) }
func newFIFOSQS(l *Lane) (script, check.History)     { return newSQS(l, true) }

func newSQS(l *Lane, fifo bool) (script, check.History) {
	// The only dot in the name of an SQS queue is that of ".fifo".
	l.prefix = strings.ReplaceAll(l.prefix, ".", "-")
	if fifo {
		l.suffix = ".fifo"
	}
	s := &sqs{lane: l, fifo: fifo, SQS: check.SQS{Queue: l.subject("queue"), DeadLetters: l.subject("dead"), MaxReceives: 2}}
	return s, &s.SQS
}

func (s *sqs) request(action, queue string, input fields) rest.Request {
	input["QueueUrl"] = s.lane.target.URLs[0] + "/000000000000/" + queue
	return rest.SQS(s.keys, action, input)
}

func (s *sqs) create(ctx context.Context, queue string, attributes fields) error {
	if s.fifo {
		attributes["FifoQueue"] = "true"
	}
	return s.lane.retry(ctx, rest.SQS(s.keys, "CreateQueue", fields{"QueueName": queue, "Attributes": attributes}), nil)
}

func (s *sqs) race(ctx context.Context) error {
	if err := s.lane.retry(ctx, rest.Get("/v1/sqs-credentials"), &s.keys); err != nil {
		return err
	}
	if err := s.create(ctx, s.DeadLetters, fields{}); err != nil {
		return err
	}
	redrive := fmt.Sprintf(`{"deadLetterTargetArn":"arn:aws:sqs:us-east-1:000000000000:%s","maxReceiveCount":%d}`,
		s.DeadLetters, s.MaxReceives)
	if err := s.create(ctx, s.Queue, fields{"RedrivePolicy": redrive}); err != nil {
		return err
	}
	first := s.sendStandard
	second := s.sendStandard
	if s.fifo {
		first = s.groupSender("a")
		second = s.groupSender("b")
	}
	return s.lane.race(ctx, 300*time.Millisecond, first, second, s.work, s.work, func(ctx context.Context, c *client) error {
		return c.readInto(ctx, &s.Reads, pick(c.random, []string{"queue", "dead"}, []string{"dead", "queue"})...)
	})
}

func (s *sqs) names(count int) (names []string) {
	for range count {
		names = append(names, s.lane.unique(check.Text))
	}
	return names
}

// batch drafts a send. In a group, each message needs a deduplication id.
func (s *sqs) batch(send check.Send, deduplicationIDs []string) rest.Request {
	entries := make([]fields, len(send.Names))
	for i, name := range send.Names {
		entries[i] = (fields{"Id": name, "MessageBody": name})
		if send.Group != "" {
			entries[i]["MessageGroupId"] = send.Group
			entries[i]["MessageDeduplicationId"] = deduplicationIDs[i]
		}
	}
	return s.request("SendMessageBatch", s.Queue, fields{"Entries": entries})
}

func (s *sqs) send(ctx context.Context, c *client, send check.Send, request rest.Request) (err error) {
	var answer struct{ Failed []fields }
	send.Call, err = c.call(ctx, request, &answer)
	record(s.lane, &s.Sends, send)
	if len(answer.Failed) > 0 {
		return fmt.Errorf("a send to %s failed in part: %v", s.Queue, answer.Failed)
	}
	return err
}

func (s *sqs) sendStandard(ctx context.Context, c *client) error {
	send := check.Send{Push: check.Push{Names: s.names(1 + c.random.IntN(3))}}
	return s.send(ctx, c, send, c.sometimesKeyed(s.batch(send, nil)))
}

// groupSender is a group's only sender. It repeats a send until it is answered, with no key, so that only deduplication
// keeps it from being stored twice. Now and then it sends other bodies under the ids of an earlier send.
func (s *sqs) groupSender(group string) step {
	var answered [][]string
	return func(ctx context.Context, c *client) error {
		send := check.Send{Group: group, Duplicate: len(answered) > 0 && c.random.IntN(3) == 0}
		if send.Duplicate {
			ids := pick(c.random, answered...)
			send.Names = s.names(len(ids))
			return s.send(ctx, c, send, s.batch(send, ids))
		}
		send.Names = s.names(1 + c.random.IntN(3))
		answered = append(answered, send.Names) // If the send is not answered, the client takes no more steps.
		return s.send(ctx, s.lane.retryingClient(), send, s.batch(send, send.Names))
	}
}

// work receives, and deletes most of what it gets. Short timeouts make dead letters and stale receipts.
func (s *sqs) work(ctx context.Context, c *client) error {
	var answer struct {
		Messages []struct{ Body, ReceiptHandle string }
	}
	visibility := pick(c.random, 0, 0, 1, 2)
	input := fields{
		"MaxNumberOfMessages": 1 + c.random.IntN(5), "VisibilityTimeout": visibility,
		"WaitTimeSeconds": pick(c.random, 0, 0, 0, 1),
	}
	call, err := c.call(ctx, s.request("ReceiveMessage", s.Queue, input), &answer)
	receive := check.Receive{Call: call, Visibility: time.Duration(visibility) * time.Second}
	for _, m := range answer.Messages {
		receive.Names = append(receive.Names, m.Body)
	}
	record(s.lane, &s.Receives, receive)
	for _, m := range answer.Messages {
		if err != nil || c.random.IntN(10) == 0 || visibility == 0 && c.random.IntN(4) > 0 {
			continue
		}
		call, err = c.call(ctx, s.request("DeleteMessage", s.Queue, fields{"ReceiptHandle": m.ReceiptHandle}), nil)
		record(s.lane, &s.Deletes, check.Delete{Call: call, Name: m.Body, Of: receive})
		if s.fifo && rest.Code(err) == sqsReceiptExpired {
			err = nil
		}
	}
	return err
}

func (s *sqs) finish(ctx context.Context) error {
	if s.keys == (wire.SQSCredentials{}) {
		return nil // The round ended before the lane made anything.
	}
	if err := s.lane.retryingClient().readInto(ctx, &s.Reads, "queue", "dead", "queue"); err != nil {
		return err
	}
	for _, queue := range []string{s.Queue, s.DeadLetters} {
		if err := s.lane.retry(ctx, s.request("DeleteQueue", queue, fields{}), nil); err != nil && rest.Code(err) != sqsNoQueue {
			return err
		}
	}
	return nil
}
