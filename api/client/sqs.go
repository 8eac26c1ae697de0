package client

import (
	"context"
	"net/http"

	"github.com/busq/busq/api/wire"
)

// SQSCredentials returns the keys with which an SQS client acts as this client's token, in its project.
func (c *Client) SQSCredentials(ctx context.Context) (wire.SQSCredentials, error) {
	return fetch[wire.SQSCredentials](ctx, c, &call{
		method: http.MethodGet, path: "/v1/sqs-credentials", expect: `"access_key_id"`,
	})
}

// SQSQueues lists the SQS queues that the token may send to or receive from, by name.
func (c *Client) SQSQueues(ctx context.Context, page Page) (wire.SQSQueuePage, error) {
	return fetch[wire.SQSQueuePage](ctx, c, &call{
		method: http.MethodGet, path: "/v1/sqs-queues", query: page.query(), expect: `"queues"`,
	})
}

// SetSQSQueue creates an SQS queue, or replaces its attributes and tags. Attributes that the rule leaves out return to
// their defaults. The queue's messages stay.
func (c *Client) SetSQSQueue(ctx context.Context, rule wire.SQSQueueRule) (wire.SQSQueueRule, error) {
	return fetch[wire.SQSQueueRule](ctx, c, &call{
		method: http.MethodPut, path: "/v1/sqs-queues/" + rule.Name, invalid: checkSubject(rule.Name), body: encode(rule),
		expect: `"name"`,
	})
}
