package native

import (
	"net/http"

	"github.com/busq/busq/api/server/codec"
	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue"
)

// QueueRequest serves POST /v1/queues/{subject}/request.
func QueueRequest(c *rest.Call) error {
	push := singlePush(c)
	wait := c.Wait()
	if c.Err != nil {
		return c.Err
	}
	answer, err := c.Queue.Request(c.Ctx, push, wait)
	return answerRequest(c, answer, err)
}

// CollectAnswer serves GET /v1/requests/{id}.
func CollectAnswer(c *rest.Call) error {
	wait := c.Wait()
	if c.Err != nil {
		return c.Err
	}
	answer, err := c.Queue.Answer(c.Ctx, c.Caller(), c.Param(0), wait)
	return answerRequest(c, answer, err)
}

// answerRequest answers with the state of a queued request. An error that ends the request carries the request's
// id, since a caller who waited has not been told that yet.
func answerRequest(c *rest.Call, answer queue.Answer, err error) error {
	markReplayed(c, answer.Replayed)
	if err != nil {
		if p := *problem.Of(err); p.Status == http.StatusFailedDependency {
			p.ID = answer.ID
			return &p
		}
		return err
	}
	status := http.StatusOK
	if len(answer.Payload) == 0 {
		status = http.StatusAccepted
	}
	return c.Answer(status, codec.NewBuffer().Raw(`{"id":`).Text(answer.ID).OptionalJSON(`,"payload":`, answer.Payload).
		Sender(answer.By).OptionalNumber(`,"replaced":`, answer.Replaced).Raw("}"))
}
