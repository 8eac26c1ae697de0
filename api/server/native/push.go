package native

import (
	"net/http"

	"github.com/busq/busq/api/server/codec"
	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue"
	"github.com/busq/busq/queue/state"
)

// Push serves POST /v1/queues/{subject}/messages.
func Push(c *rest.Call) error {
	push := singlePush(c)
	pushed, err := store(c, push)
	if err != nil {
		return err
	}
	status := http.StatusCreated
	answer := c.NewBuffer().Raw(`{"id":`).Word(pushed.IDs[0]).Raw(`,"expires_at":`).Time(pushed.ExpiresAt)
	if len(pushed.Kept) > 0 {
		status = http.StatusOK
		answer.Raw(`,"kept":true`)
	}
	if len(pushed.Copies) > 0 {
		answer.Raw(`,"copies":{`)
		for i, stored := range pushed.Copies {
			answer.Comma(i).Word(stored.Subject).Raw(":").Word(stored.ID)
		}
		answer.Raw("}")
	}
	return c.Answer(status, answer.Replaced(push.Messages, pushed.Replaced).Raw("}"))
}

// singlePush reads a push whose body is the payload.
func singlePush(c *rest.Call) queue.PushCall {
	return queue.PushCall{Caller: c.Caller(), Messages: []state.Draft{c.Draft(c.Param(0))}, Key: c.IdempotencyKey()}
}

// store stores messages, unless reading the call's input has failed.
func store(c *rest.Call, push queue.PushCall) (pushed queue.Pushed, err error) {
	if c.Err != nil {
		return pushed, c.Err
	}
	pushed, err = c.Queue.Push(c.Ctx, push)
	markReplayed(c, pushed.Replayed)
	return pushed, err
}

func markReplayed(c *rest.Call, replayed bool) {
	if replayed {
		c.Header().Set(wire.HeaderReplayed, "true")
	}
}

// PushBatch serves POST /v1/queues.
func PushBatch(c *rest.Call) error {
	push := batchPush(c)
	pushed, err := store(c, push)
	if err != nil {
		return err
	}
	answer := codec.NewBuffer().Raw(`{"ids":`).Words(pushed.IDs)
	if len(pushed.Kept) > 0 {
		answer.Raw(`,"kept":[`)
		for i, position := range pushed.Kept {
			answer.Comma(i).Number(int64(position))
		}
		answer.Raw("]")
	}
	return c.Answer(http.StatusCreated, answer.Replaced(push.Messages, pushed.Replaced).Raw("}"))
}

// batchPush reads a push whose body is a batch.
func batchPush(c *rest.Call) queue.PushCall {
	push := queue.PushCall{Caller: c.Caller(), Route: queue.PushBatch, Key: c.IdempotencyKey()}
	push.Requests = c.Flag("requests", false)
	push.SentAt = c.Time("sent_at")
	form := codec.PushForm
	if c.Flag("import", false) {
		push.Route = queue.PushImport
		form = codec.ImportForm
	}
	c.Envelope(codec.BatchFields, func(r *codec.Reader, field string) { codec.BatchField(r, field, &push, form) })
	if len(push.Messages) == 0 {
		c.Fail(problem.Invalid("messages is empty; send at least one"))
	}
	return push
}
