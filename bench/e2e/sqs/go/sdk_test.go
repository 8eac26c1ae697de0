package sqstest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/require"
)

// The SDK checks the MD5 of every body that it sends or receives. Calls go to a follower, which passes them on.
func TestSDK(t *testing.T) {
	t.Parallel()
	cluster, endpoint := StartTest(t, 3)
	leader, err := cluster.Leader(t.Context())
	require.NoError(t, err)
	endpoint.URL = cluster.Others(leader)[0].URL
	for name, test := range map[string]func(door){
		"the largest message": door.largestMessage,
		"selected attributes": door.selectedAttributes,
		"a mixed batch":       door.mixedBatch,
		"FIFO":                door.fifo,
		"dead letters":        door.deadLetters,
		"pages":               door.pages,
		"typed errors":        door.typedErrors,
	} {
		t.Run(name, func(t *testing.T) { test(door{t, endpoint.Client()}) })
	}
}

type door struct {
	*testing.T
	client *sqs.Client
}

func (d door) create(name string, attributes map[string]string) *string {
	d.Helper()
	created, err := d.client.CreateQueue(d.Context(), &sqs.CreateQueueInput{QueueName: &name, Attributes: attributes})
	require.NoError(d, err)
	return created.QueueUrl
}

func (d door) attribute(url *string, name types.QueueAttributeName) string {
	d.Helper()
	got, err := d.client.GetQueueAttributes(d.Context(), &sqs.GetQueueAttributesInput{QueueUrl: url, AttributeNames: []types.QueueAttributeName{name}})
	require.NoError(d, err)
	return got.Attributes[string(name)]
}

func (d door) send(input sqs.SendMessageInput) *sqs.SendMessageOutput {
	d.Helper()
	sent, err := d.client.SendMessage(d.Context(), &input)
	require.NoError(d, err)
	return sent
}

// receive requires exactly these bodies, and waits only if some are expected.
func (d door) receive(input sqs.ReceiveMessageInput, want ...string) []types.Message {
	d.Helper()
	if len(want) > 0 {
		input.WaitTimeSeconds = 20
	}
	received, err := d.client.ReceiveMessage(d.Context(), &input)
	require.NoError(d, err)
	var got []string
	for _, message := range received.Messages {
		got = append(got, *message.Body)
	}
	require.Equal(d, want, got)
	return received.Messages
}

func (d door) delete(url *string, message types.Message) {
	d.Helper()
	_, err := d.client.DeleteMessage(d.Context(), &sqs.DeleteMessageInput{QueueUrl: url, ReceiptHandle: message.ReceiptHandle})
	require.NoError(d, err)
}

func (d door) refused(err error, code string) {
	d.Helper()
	var refusal smithy.APIError
	require.ErrorAs(d, err, &refusal)
	require.Equal(d, code, refusal.ErrorCode())
}

func (d door) largestMessage() {
	url, body := d.create("large", nil), strings.Repeat("\"\n<\\", 1<<18)
	d.send(sqs.SendMessageInput{QueueUrl: url, MessageBody: &body})
	_, err := d.client.SendMessage(d.Context(), &sqs.SendMessageInput{QueueUrl: url, MessageBody: new(body + "x")})
	d.refused(err, "InvalidParameterValue")
	d.receive(sqs.ReceiveMessageInput{QueueUrl: url, MaxNumberOfMessages: 10}, body)
}

func (d door) selectedAttributes() {
	url := d.create("selected", nil)
	attributes := map[string]types.MessageAttributeValue{
		"shop.Name": {DataType: new("String"), StringValue: new("Ünited")},
		"shop.seal": {DataType: new("Binary.png"), BinaryValue: []byte{0, 255}},
		"count":     {DataType: new("Number"), StringValue: new("3")},
	}
	sent := d.send(sqs.SendMessageInput{QueueUrl: url, MessageBody: new("a"), MessageAttributes: attributes})
	all := d.receive(sqs.ReceiveMessageInput{QueueUrl: url, MessageAttributeNames: []string{".*"}}, "a")[0]
	require.Equal(d, attributes, all.MessageAttributes)
	require.Equal(d, sent.MD5OfMessageAttributes, all.MD5OfMessageAttributes)

	_, err := d.client.ChangeMessageVisibility(d.Context(), &sqs.ChangeMessageVisibilityInput{QueueUrl: url, ReceiptHandle: all.ReceiptHandle})
	require.NoError(d, err)
	some := d.receive(sqs.ReceiveMessageInput{
		QueueUrl:                    url,
		MessageAttributeNames:       []string{"shop.*"},
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{"ApproximateReceiveCount"},
	}, "a")[0]
	delete(attributes, "count")
	require.Equal(d, attributes, some.MessageAttributes)
	require.Equal(d, map[string]string{"ApproximateReceiveCount": "2"}, some.Attributes)
}

func (d door) mixedBatch() {
	url := d.create("mixed", nil)
	sent, err := d.client.SendMessageBatch(d.Context(), &sqs.SendMessageBatchInput{QueueUrl: url, Entries: []types.SendMessageBatchRequestEntry{
		{Id: new("now"), MessageBody: new(`{"n": 1.10}`)},
		{Id: new("bad"), MessageBody: new("\x00")},
		{Id: new("later"), MessageBody: new("b"), DelaySeconds: 900},
	}})
	require.NoError(d, err)
	require.Len(d, sent.Successful, 2)
	require.Len(d, sent.Failed, 1)
	require.Equal(d, "bad", *sent.Failed[0].Id)
	d.receive(sqs.ReceiveMessageInput{QueueUrl: url, MaxNumberOfMessages: 10}, `{"n": 1.10}`)
	require.Equal(d, "1", d.attribute(url, "ApproximateNumberOfMessagesDelayed"))
	require.Equal(d, "1", d.attribute(url, "ApproximateNumberOfMessagesNotVisible"))
}

func (d door) fifo() {
	url := d.create("orders.fifo", map[string]string{"FifoQueue": "true"})
	send := func(body string) {
		d.send(sqs.SendMessageInput{QueueUrl: url, MessageBody: &body, MessageGroupId: new(body[:1]), MessageDeduplicationId: &body})
	}
	for _, body := range []string{"a1", "a2", "a1", "a3"} {
		send(body)
	}
	next := sqs.ReceiveMessageInput{QueueUrl: url, MaxNumberOfMessages: 2}
	run := d.receive(next, "a1", "a2")
	send("b1")
	d.receive(next, "b1")
	d.delete(url, run[0])
	d.receive(next)
	d.delete(url, run[1])
	send("a1")
	d.receive(next, "a3")
}

func (d door) deadLetters() {
	dead := d.create("dead", nil)
	arn := d.attribute(dead, "QueueArn")
	url := d.create("failing", map[string]string{
		"VisibilityTimeout": "0",
		"RedrivePolicy":     fmt.Sprintf(`{"deadLetterTargetArn": %q, "maxReceiveCount": "2"}`, arn),
	})
	sent := d.send(sqs.SendMessageInput{QueueUrl: url, MessageBody: new("poison")})
	d.receive(sqs.ReceiveMessageInput{QueueUrl: url}, "poison")
	d.receive(sqs.ReceiveMessageInput{QueueUrl: url}, "poison")
	d.receive(sqs.ReceiveMessageInput{QueueUrl: url})
	require.Equal(d, sent.MessageId, d.receive(sqs.ReceiveMessageInput{QueueUrl: dead}, "poison")[0].MessageId)
}

func (d door) pages() {
	var want, got []string
	for i := range 5 {
		want = append(want, *d.create(fmt.Sprint("page-", i), nil))
	}
	pages := sqs.NewListQueuesPaginator(d.client, &sqs.ListQueuesInput{QueueNamePrefix: new("page-"), MaxResults: aws.Int32(2)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(d.Context())
		require.NoError(d, err)
		require.LessOrEqual(d, len(page.QueueUrls), 2)
		got = append(got, page.QueueUrls...)
	}
	require.Equal(d, want, got)
}

// Programs match an error by its type or by its older code, so both must be right.
func (d door) typedErrors() {
	ctx, url := d.Context(), d.create("errors", nil)
	_, err := d.client.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: new("missing")})
	require.ErrorAs(d, err, new(*types.QueueDoesNotExist))
	d.refused(err, "AWS.SimpleQueueService.NonExistentQueue")

	_, err = d.client.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: new("errors"), Attributes: map[string]string{"DelaySeconds": "1"}})
	require.ErrorAs(d, err, new(*types.QueueNameExists))
	d.refused(err, "QueueAlreadyExists")

	_, err = d.client.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: url, ReceiptHandle: new("garbage")})
	require.ErrorAs(d, err, new(*types.ReceiptHandleIsInvalid))

	entry := types.SendMessageBatchRequestEntry{Id: new("same"), MessageBody: new("a")}
	_, err = d.client.SendMessageBatch(ctx, &sqs.SendMessageBatchInput{QueueUrl: url, Entries: []types.SendMessageBatchRequestEntry{entry, entry}})
	require.ErrorAs(d, err, new(*types.BatchEntryIdsNotDistinct))
	d.refused(err, "AWS.SimpleQueueService.BatchEntryIdsNotDistinct")
	d.receive(sqs.ReceiveMessageInput{QueueUrl: url})
}
