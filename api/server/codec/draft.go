package codec

import (
	"encoding/base64"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue"
	"github.com/busq/busq/queue/state"
)

var (
	DraftFields  = Fields{"subject!", "payload!", "expiry", "delay", "meta", "hops", "entity", "if_waiting", "priority", "at", "binary"}
	ImportFields = append(slices.Clip(DraftFields), "dead", "reason", "origin", "expires_at")

	ErrBothDelays = problem.Invalid("at and delay both say when the message is ready; give one")
)

func IfWaiting(name string) (state.IfWaiting, error) {
	if choice := slices.Index(IfWaitingNames, wire.IfWaiting(name)); choice >= 0 {
		return state.IfWaiting(choice), nil
	}
	return state.Add, problem.Invalid("if_waiting is %.40q; it must be add, keep or replace", name)
}

func (r *Reader) Draft(allowed Fields) (draft state.Draft) {
	var past state.Past
	delays := 0
	r.Object(allowed, func(field string) {
		switch field {
		case "subject":
			draft.Subject = r.SendTo()
		case "payload":
			draft.Payload = r.payloadUpTo(wire.MaxBodyBytes) // its limit is in bytes, which may be in base64
		case "expiry":
			draft.Expiry = StoredExpiry(r.Duration(AnyExpiry))
		case "delay":
			draft.Delay, delays = r.Duration(AnyDelay), delays+1
		case "at":
			draft.At, delays = r.time(), delays+1
		case "meta":
			draft.Meta = r.Meta()
		case "hops":
			draft.Hops = r.Hops()
		case "entity":
			if draft.Entity = string(r.Unquoted()); draft.Entity == "" {
				r.Reject("is empty; give 1 to %d bytes of text, or leave it out", wire.MaxEntityBytes)
			}
		case "if_waiting":
			var err error
			draft.IfWaiting, err = IfWaiting(string(r.Unquoted()))
			r.Place(err)
		case "priority":
			draft.Priority = uint8(r.Number(0, wire.MaxPriority))
		case "binary":
			draft.Binary = r.Flag()
		case "origin":
			draft.Origin = r.Text()
		case "dead":
			past.Dead = r.Flag()
		case "reason":
			past.Reason = queue.CutReason(r.Text())
		case "expires_at":
			past.ExpiresAt = r.time()
		}
	})
	if delays > 1 {
		r.Place(ErrBothDelays)
	}
	if past.ExpiresAt != 0 && draft.Expiry != 0 {
		r.Reject("has both expiry and expires_at; give one")
	}
	if past != (state.Past{}) {
		draft.Past = new(past)
	}
	if draft.Binary && r.err == nil {
		draft.Payload = r.decodeBytes(draft.Payload)
	}
	return draft
}

func (r *Reader) decodeBytes(payload []byte) (decoded []byte) {
	text, err := jsontext.AppendUnquote(nil, payload)
	if err == nil {
		decoded, err = base64.StdEncoding.AppendDecode(nil, text)
	}
	if err != nil {
		r.Place(problem.New(wire.CodeInvalidPayload, "with binary, payload must be a string in standard base64 with padding"))
	}
	return decoded
}

var BatchFields = Fields{"messages!", "delete"}

func BatchField(r *Reader, field string, push *queue.PushCall, draftFields Fields) {
	if field == "delete" {
		push.Delete = r.Texts(wire.MaxBatch)
		return
	}
	push.Messages = make([]state.Draft, 0, LikelyMessages(r.Body))
	r.List(wire.MaxBatch, func() { push.Messages = append(push.Messages, r.Draft(draftFields)) })
}
