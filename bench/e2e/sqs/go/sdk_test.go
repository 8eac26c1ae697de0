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
	for name, test := range map[string]func(sdkUser){
		"the largest message": sdkUser.largestMessage,
		"selected attributes": sdkUser.selectedAttributes,
		"a mixed batch":       sdkUser.mixedBatch,
		"FIFO":                sdkUser.fifo,
		"dead letters":        sdkUser.deadLetters,
		"pages":               sdkUser.pages,
		"typed errors":        sdkUser.typedErrors,
	} {
		t.Run(name, func(t *testing.T) { test(sdkUser{T: t, client: endpoint.Client()}) })
	}
}

// An sdkUser calls a node through the SDK, and fails its test on any error.
type sdkUser struct {
	*testing.T
	client *sqs.Client
}

func (u sdkUser) create(name string, attributes map[string]string) *string {
	u.Helper()
	created, err := u.client.CreateQueue(u.Context(), &sqs.CreateQueueInput{QueueName: &name, Attributes: attributes})
	require.NoError(u, err)
	return created.QueueUrl
}

func (u sdkUser) attribute(url *string, name types.QueueAttributeName) string {
	u.Helper()
	got, err := u.client.GetQueueAttributes(u.Context(), &sqs.GetQueueAttributesInput{
		QueueUrl: url, AttributeNames: []types.QueueAttributeName{name},
	})
	require.NoError(u, err)
	return got.Attributes[string(name)]
}

func (u sdkUser) send(input sqs.SendMessageInput) *sqs.SendMessageOutput {
	u.Helper()
	sent, err := u.client.SendMessage(u.Context(), &input)
	require.NoError(u, err)
	return sent
}

// receive requires exactly these bodies, and waits only if some are expected.
func (u sdkUser) receive(input sqs.ReceiveMessageInput, want ...string) []types.Message {
	u.Helper()
	if len(want) > 0 {
		input.WaitTimeSeconds = 20
	}
	received, err := u.client.ReceiveMessage(u.Context(), &input)
	require.NoError(u, err)
	var got []string
	for _, message := range received.Messages {
		got = append(got, *message.Body)
	}
	require.Equal(u, want, got)
	return received.Messages
}

func (u sdkUser) delete(url *string, message types.Message) {
	u.Helper()
	_, err := u.client.DeleteMessage(u.Context(), &sqs.DeleteMessageInput{QueueUrl: url, ReceiptHandle: message.ReceiptHandle})
	require.NoError(u, err)
}

func (u sdkUser) refused(err error, code string) {
	u.Helper()
	var refusal smithy.APIError
	require.ErrorAs(u, err, &refusal)
	require.Equal(u, code, refusal.ErrorCode())
}

func (u sdkUser) largestMessage() {
	url := u.create("large", nil)
	body := strings.Repeat("\"\n<\\", 1<<18)
	u.send(sqs.SendMessageInput{QueueUrl: url, MessageBody: &body})
	_, err := u.client.SendMessage(u.Context(), &sqs.SendMessageInput{QueueUrl: url, MessageBody: new(body + "x")})
	u.refused(err, "InvalidParameterValue")
	u.receive(sqs.ReceiveMessageInput{QueueUrl: url, MaxNumberOfMessages: 10}, body)
}

func (u sdkUser) selectedAttributes() {
	url := u.create("selected", nil)
	attributes := map[string]types.MessageAttributeValue{
		"shop.Name": {DataType: new("String"), StringValue: new("Ünited")},
		"shop.seal": {DataType: new("Binary.png"), BinaryValue: []byte{0, 255}},
		"count":     {DataType: new("Number"), StringValue: new("3")},
	}
	sent := u.send(sqs.SendMessageInput{QueueUrl: url, MessageBody: new("a"), MessageAttributes: attributes})
	all := u.receive(sqs.ReceiveMessageInput{QueueUrl: url, MessageAttributeNames: []string{".*"}}, "a")[0]
	require.Equal(u, attributes, all.MessageAttributes)
	require.Equal(u, sent.MD5OfMessageAttributes, all.MD5OfMessageAttributes)

	_, err := u.client.ChangeMessageVisibility(u.Context(), &sqs.ChangeMessageVisibilityInput{
		QueueUrl: url, ReceiptHandle: all.ReceiptHandle,
	})
	require.NoError(u, err)
	some := u.receive(sqs.ReceiveMessageInput{
		QueueUrl:                    url,
		MessageAttributeNames:       []string{"shop.*"},
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{"ApproximateReceiveCount"},
	}, "a")[0]
	delete(attributes, "count")
	require.Equal(u, attributes, some.MessageAttributes)
	require.Equal(u, map[string]string{"ApproximateReceiveCount": "2"}, some.Attributes)
}

func (u sdkUser) mixedBatch() {
	url := u.create("mixed", nil)
	sent, err := u.client.SendMessageBatch(u.Context(), &sqs.SendMessageBatchInput{QueueUrl: url,
		Entries: []types.SendMessageBatchRequestEntry{
			{Id: new("now"), MessageBody: new(`{"n": 1.10}`)},
			{Id: new("bad"), MessageBody: new("\x00")},
			{Id: new("later"), MessageBody: new("b"), DelaySeconds: 900},
		}})
	require.NoError(u, err)
	require.Len(u, sent.Successful, 2)
	require.Len(u, sent.Failed, 1)
	require.Equal(u, "bad", *sent.Failed[0].Id)
	u.receive(sqs.ReceiveMessageInput{QueueUrl: url, MaxNumberOfMessages: 10}, `{"n": 1.10}`)
	require.Equal(u, "1", u.attribute(url, "ApproximateNumberOfMessagesDelayed"))
	require.Equal(u, "1", u.attribute(url, "ApproximateNumberOfMessagesNotVisible"))
}

func (u sdkUser) fifo() {
	url := u.create("orders.fifo", map[string]string{"FifoQueue": "true"})
	send := func(body string) {
		u.send(sqs.SendMessageInput{
			QueueUrl: url, MessageBody: &body, MessageGroupId: new(body[:1]), MessageDeduplicationId: &body,
		})
	}
	for _, body := range []string{"a1", "a2", "a1", "a3"} {
		send(body)
	}
	next := sqs.ReceiveMessageInput{QueueUrl: url, MaxNumberOfMessages: 2}
	run := u.receive(next, "a1", "a2")
	send("b1")
	u.receive(next, "b1")
	u.delete(url, run[0])
	u.receive(next)
	u.delete(url, run[1])
	send("a1")
	u.receive(next, "a3")
}

func (u sdkUser) deadLetters() {
	dead := u.create("dead", nil)
	arn := u.attribute(dead, "QueueArn")
	url := u.create("failing", map[string]string{
		"VisibilityTimeout": "0",
		"RedrivePolicy":     fmt.Sprintf(`{"deadLetterTargetArn": %q, "maxReceiveCount": "2"}`, arn),
	})
	sent := u.send(sqs.SendMessageInput{QueueUrl: url, MessageBody: new("poison")})
	u.receive(sqs.ReceiveMessageInput{QueueUrl: url}, "poison")
	u.receive(sqs.ReceiveMessageInput{QueueUrl: url}, "poison")
	u.receive(sqs.ReceiveMessageInput{QueueUrl: url})
	require.Equal(u, sent.MessageId, u.receive(sqs.ReceiveMessageInput{QueueUrl: dead}, "poison")[0].MessageId)
}

func (u sdkUser) pages() {
	var want, got []string
	for i := range 5 {
		want = append(want, *u.create(fmt.Sprint("page-", i), nil))
	}
	pages := sqs.NewListQueuesPaginator(u.client, &sqs.ListQueuesInput{QueueNamePrefix: new("page-"), MaxResults: aws.Int32(2)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(u.Context())
		require.NoError(u, err)
		require.LessOrEqual(u, len(page.QueueUrls), 2)
		got = append(got, page.QueueUrls...)
	}
	require.Equal(u, want, got)
}

// Programs match an error by its type or by its older code, so both must be right.
func (u sdkUser) typedErrors() {
	ctx := u.Context()
	url := u.create("errors", nil)
	_, err := u.client.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: new("missing")})
	require.ErrorAs(u, err, new(*types.QueueDoesNotExist))
	u.refused(err, "AWS.SimpleQueueService.NonExistentQueue")

	_, err = u.client.CreateQueue(ctx, &sqs.CreateQueueInput{
		QueueName: new("errors"), Attributes: map[string]string{"DelaySeconds": "1"},
	})
	require.ErrorAs(u, err, new(*types.QueueNameExists))
	u.refused(err, "QueueAlreadyExists")

	_, err = u.client.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: url, ReceiptHandle: new("garbage")})
	require.ErrorAs(u, err, new(*types.ReceiptHandleIsInvalid))

	entry := types.SendMessageBatchRequestEntry{Id: new("same"), MessageBody: new("a")}
	_, err = u.client.SendMessageBatch(ctx, &sqs.SendMessageBatchInput{
		QueueUrl: url, Entries: []types.SendMessageBatchRequestEntry{entry, entry},
	})
	require.ErrorAs(u, err, new(*types.BatchEntryIdsNotDistinct))
	u.refused(err, "AWS.SimpleQueueService.BatchEntryIdsNotDistinct")
	u.receive(sqs.ReceiveMessageInput{QueueUrl: url})
}
