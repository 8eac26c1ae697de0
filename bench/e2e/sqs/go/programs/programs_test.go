package programs

import (
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"
)

func TestBoto3(t *testing.T) {
	t.Parallel()
	for format, python := range map[string]string{"json": "python", "query": "python-query"} {
		t.Run(format, func(t *testing.T) {
			s := newSite(t, 1)
			s.run(s.tool(python+"/bin/python"), s.source("python/tour.py"), format)
		})
	}
}

func TestAWSCLI(t *testing.T) {
	s := newSite(t, 1)
	aws := func(arguments ...string) string {
		return s.run(s.tool("python/bin/aws"), append([]string{
			"--endpoint-url", s.endpoint.URL, "--output", "text", "sqs",
		}, arguments...)...)
	}
	url := aws("create-queue", "--queue-name", "jobs")
	aws("send-message", "--queue-url", url, "--message-body", "two words")
	body, receipt, _ := strings.Cut(aws("receive-message", "--queue-url", url, "--query",
		"Messages[0].[Body,ReceiptHandle]"), "\t")
	require.Equal(t, "two words", body)
	aws("delete-message", "--queue-url", url, "--receipt-handle", receipt)
	s.requireEmpty("jobs")
}

func TestSQSConsumer(t *testing.T) {
	s := newSite(t, 1)
	s.run("node", s.tool("node/consumer.js"))
	s.requireEmpty("jobs")
}

func TestSpringCloudAWS(t *testing.T) {
	s := newSite(t, 1)
	target := s.tool("spring/target")
	s.run("java", "-XX:TieredStopAtLevel=1", "-cp", target+"/classes:"+target+"/dependency/*", "orders.Orders",
		"--spring.cloud.aws.endpoint="+s.endpoint.URL)
	s.requireEmpty("orders")
	s.requireEmpty("orders.fifo")
}

func TestOpenTofu(t *testing.T) {
	s := newSite(t, 1)
	require.NoError(t, os.CopyFS(s.dir, os.DirFS(s.source("tofu"))))
	tofu := s.tool("tofu/bin/tofu")
	endpoint := "-var=endpoint=" + s.endpoint.URL
	s.run(tofu, "init", "-plugin-dir="+s.tool("tofu/plugins"))
	require.Contains(t, s.run(tofu, "apply", "-auto-approve", endpoint), "3 added")
	require.Contains(t, s.run(tofu, "plan", "-detailed-exitcode", endpoint), "No changes")
	require.Contains(t, s.run(tofu, "destroy", "-auto-approve", endpoint), "3 destroyed")
	listed, err := s.endpoint.Client().ListQueues(s.ctx, nil)
	require.NoError(t, err)
	require.Empty(t, listed.QueueUrls)
}

// requireEmpty shows that a program deleted what it had worked off.
func (s *site) requireEmpty(name string) {
	s.Helper()
	client := s.endpoint.Client()
	queue, err := client.GetQueueUrl(s.ctx, &sqs.GetQueueUrlInput{QueueName: &name})
	require.NoError(s, err)
	got, err := client.GetQueueAttributes(s.ctx, &sqs.GetQueueAttributesInput{
		QueueUrl: queue.QueueUrl, AttributeNames: []types.QueueAttributeName{"All"},
	})
	require.NoError(s, err)
	require.Equal(s, "0", got.Attributes["ApproximateNumberOfMessages"], name)
	require.Equal(s, "0", got.Attributes["ApproximateNumberOfMessagesNotVisible"], name)
}
