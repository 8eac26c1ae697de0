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

func Push(c *rest.Call) error {
	push := singlePush(c)
	pushed, err := store(c, push)
	if err != nil {
		return err
	}
	status, answer := http.StatusCreated, c.NewBuffer().Raw(`{"id":`).Word(pushed.IDs[0]).Raw(`,"expires_at":`).Time(pushed.ExpiresAt)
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
	return queue.PushCall{Caller: c.Caller(), Messages: []state.Draft{readDraft(c)}, Key: c.IdempotencyKey()}
}

// store stores messages, unless the call's input has a fault.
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

func batchPush(c *rest.Call) queue.PushCall {
	push, allowed := queue.PushCall{Caller: c.Caller(), Route: queue.PushBatch, Key: c.IdempotencyKey()}, codec.DraftFields
	if c.Flag("import", false) {
		push.Route, allowed = queue.PushImport, codec.ImportFields
	}
	c.Envelope(codec.BatchFields, func(r *codec.Reader, field string) { codec.BatchField(r, field, &push, allowed) })
	if len(push.Messages) == 0 {
		c.Fail(problem.Invalid("messages is empty; send at least one"))
	}
	return push
}

// DraftOptions are the options of a single push.
const DraftOptions = "expiry delay at entity if_waiting priority hops text binary"

// readDraft reads a message whose body is the payload.
func readDraft(c *rest.Call) state.Draft {
	draft := state.Draft{
		Subject: c.Param(0), Expiry: codec.StoredExpiry(c.Duration("expiry", 0, codec.AnyExpiry)), Delay: c.Duration("delay", 0, codec.AnyDelay),
		At: c.Time("at"), Entity: entityOption(c), Priority: uint8(c.Number("priority", 0, 0, wire.MaxPriority)),
		Content: state.Content{Hops: c.Hops(), Binary: c.Flag("binary", false), Meta: c.Meta()},
	}
	if c.Has("at") && c.Has("delay") {
		c.Fail(codec.ErrBothDelays)
	}
	if c.Has("if_waiting") {
		var err error
		draft.IfWaiting, err = codec.IfWaiting(c.Text("if_waiting", ""))
		c.Fail(err)
	}
	switch {
	case !draft.Binary:
		draft.Payload = c.Payload(wire.MaxQueuePayloadBytes)
	case c.Flag("text", false):
		c.Fail(problem.Invalid("binary and text both say what the body is; give one"))
	default:
		draft.Payload = c.Body
	}
	return draft
}
