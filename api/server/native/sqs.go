package native

import (
	"net/http"

	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
)

// ListSQSQueues serves GET /v1/sqs-queues.
func ListSQSQueues(c *rest.Call) error {
	after := c.AfterName()
	limit := c.Max(wire.DefaultPageSize)
	if c.Err != nil {
		return c.Err
	}
	rules, next, err := c.SQS.ListRules(c.Ctx, c.Caller(), after, limit)
	if err != nil {
		return err
	}
	return c.AnswerJSON(http.StatusOK, wire.SQSQueuePage{Queues: rules, Next: rest.NextPage(next)})
}

// SetSQSQueue serves PUT /v1/sqs-queues/{name}.
func SetSQSQueue(c *rest.Call) error {
	var rule wire.SQSQueueRule
	c.Decode(&rule)
	if rule.Name != "" && rule.Name != c.Param(0) {
		c.Fail(problem.Invalid("name is %.100q, and the path names another queue; leave it out", rule.Name))
	}
	if c.Err != nil {
		return c.Err
	}
	rule.Name = c.Param(0)
	stored, err := c.SQS.SetRule(c.Ctx, c.Caller(), rule)
	if err != nil {
		return err
	}
	return c.AnswerJSON(http.StatusOK, stored)
}
