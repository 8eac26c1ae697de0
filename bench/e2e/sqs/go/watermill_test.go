package sqstest

import (
	"testing"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill-aws/sqs"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/pubsub/tests"
	"github.com/stretchr/testify/require"
)

// The features are those with which Watermill runs this suite on its own SQS driver. A refused message returns only after
// the visibility timeout, so that is short.
func TestWatermillConformance(t *testing.T) {
	t.Parallel()
	_, endpoint := StartTest(t, 1)
	attributes := sqs.QueueConfigAttributes{VisibilityTimeout: "3"}
	connect := func(t *testing.T) (message.Publisher, message.Subscriber) {
		publisher, err := sqs.NewPublisher(sqs.PublisherConfig{AWSConfig: endpoint.Config(), CreateQueueConfig: attributes},
			watermill.NopLogger{})
		require.NoError(t, err)
		config := sqs.SubscriberConfig{AWSConfig: endpoint.Config(), QueueConfigAttributes: attributes}
		subscriber, err := sqs.NewSubscriber(config, watermill.NopLogger{})
		require.NoError(t, err)
		return publisher, subscriber
	}
	tests.TestPubSub(t, tests.Features{GuaranteedOrder: true, Persistent: true, ForceShort: true}, connect, nil)
}
