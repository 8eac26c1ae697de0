package client

import (
	"context"
	"net/http"

	"github.com/busq/busq/api/wire"
)

// SQSCredentials returns the keys with which an SQS client acts as this client's token, in its project.
func (c *Client) SQSCredentials(ctx context.Context) (wire.SQSCredentials, error) {
	return fetch[wire.SQSCredentials](ctx, c, &call{method: http.MethodGet, path: "/v1/sqs-credentials", expect: `"access_key_id"`})
}
