package api

import (
	"encoding/base64"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue"
	"github.com/busq/busq/queue/state"
)

// draftOptions are the options of a single push.
const draftOptions = "expiry delay at entity if_waiting priority hops text binary"

var (
	draftFields  = fields{"subject!", "payload!", "expiry", "delay", "meta", "hops", "entity", "if_waiting", "priority", "at", "binary"}
	importFields = append(slices.Clip(draftFields), "dead", "reason", "origin", "expires_at")

	// ifWaitingNames is in the order of state's choices.
	ifWaitingNames = []wire.IfWaiting{state.Add: wire.IfWaitingAdd, state.Keep: wire.IfWaitingKeep, state.Replace: wire.IfWaitingReplace}

	errBothDelays = invalid("at and delay both say when the message is ready; give one")
)

// draft reads a message whose body is the payload.
func (c *call) draft() state.Draft {
	draft := state.Draft{
		Subject: c.param(0), Expiry: storedExpiry(c.duration("expiry", 0, anyExpiry)), Delay: c.duration("delay", 0, anyDelay),
		At: c.time("at"), Entity: c.entity(), Priority: uint8(c.number("priority", 0, 0, wire.MaxPriority)),
		Content: state.Content{Hops: c.hops(), Binary: c.flag("binary", false), Meta: c.meta()},
	}
	if c.has("at") && c.has("delay") {
		c.fail(errBothDelays)
	}
	if c.has("if_waiting") {
		var err error
		draft.IfWaiting, err = parseIfWaiting(c.text("if_waiting", ""))
		c.fail(err)
	}
	switch {
	case !draft.Binary:
		draft.Payload = c.payload(wire.MaxQueuePayloadBytes)
	case c.flag("text", false):
		c.fail(invalid("binary and text both say what the body is; give one"))
	default:
		draft.Payload = c.body
	}
	return draft
}

func parseIfWaiting(name string) (state.IfWaiting, error) {
	if choice := slices.Index(ifWaitingNames, wire.IfWaiting(name)); choice >= 0 {
		return state.IfWaiting(choice), nil
	}
	return state.Add, invalid("if_waiting is %.40q; it must be add, keep or replace", name)
}

// entity is that option. An empty one is refused, lest a purge meant for one entity take them all.
func (c *call) entity() string {
	entity := c.text("entity", "")
	if entity == "" && c.has("entity") {
		c.fail(invalid("entity is empty; give 1 to %d bytes of text, or leave it out", wire.MaxEntityBytes))
	}
	return entity
}

func (r *reader) draft(allowed fields) (draft state.Draft) {
	var past state.Past
	delays := 0
	r.object(allowed, func(field string) {
		switch field {
		case "subject":
			draft.Subject = r.sendTo()
		case "payload":
			draft.Payload = r.payloadUpTo(wire.MaxBodyBytes) // its limit is in bytes, which may be in base64
		case "expiry":
			draft.Expiry = storedExpiry(r.duration(anyExpiry))
		case "delay":
			draft.Delay, delays = r.duration(anyDelay), delays+1
		case "at":
			draft.At, delays = r.time(), delays+1
		case "meta":
			draft.Meta = r.meta()
		case "hops":
			draft.Hops = r.hops()
		case "entity":
			if draft.Entity = string(r.unquoted()); draft.Entity == "" {
				r.reject("is empty; give 1 to %d bytes of text, or leave it out", wire.MaxEntityBytes)
			}
		case "if_waiting":
			var err error
			draft.IfWaiting, err = parseIfWaiting(string(r.unquoted()))
			r.place(err)
		case "priority":
			draft.Priority = uint8(r.number(0, wire.MaxPriority))
		case "binary":
			draft.Binary = r.flag()
		case "origin":
			draft.Origin = r.text()
		case "dead":
			past.Dead = r.flag()
		case "reason":
			past.Reason = queue.CutReason(r.text())
		case "expires_at":
			past.ExpiresAt = r.time()
		}
	})
	if delays > 1 {
		r.place(errBothDelays)
	}
	if past.ExpiresAt != 0 && draft.Expiry != 0 {
		r.reject("has both expiry and expires_at; give one")
	}
	if past != (state.Past{}) {
		draft.Past = new(past)
	}
	if draft.Binary && r.err == nil {
		draft.Payload = r.decodeBytes(draft.Payload)
	}
	return draft
}

func (r *reader) decodeBytes(payload []byte) (decoded []byte) {
	text, err := jsontext.AppendUnquote(nil, payload)
	if err == nil {
		decoded, err = base64.StdEncoding.AppendDecode(nil, text)
	}
	if err != nil {
		r.place(problem(wire.CodeInvalidPayload, "with binary, payload must be a string in standard base64 with padding"))
	}
	return decoded
}

// draft appends a message as a batch would have it.
func (b *buffer) draft(d *state.Draft) *buffer {
	b.raw(`{"subject":`).word(d.Subject).payload(d.Payload, d.Binary).optionalJSON(`,"meta":`, d.Meta)
	if d.Expiry != 0 {
		b.raw(`,"expiry":`).word(wire.Duration(shownExpiry(d.Expiry)).String())
	}
	if d.Delay != 0 {
		b.raw(`,"delay":`).word(wire.Duration(d.Delay).String())
	}
	if d.IfWaiting != state.Add {
		b.raw(`,"if_waiting":`).word(string(ifWaitingNames[d.IfWaiting]))
	}
	return b.optionalText(`,"entity":`, d.Entity).optionalNumber(`,"priority":`, int64(d.Priority)).optionalNumber(`,"hops":`, int64(d.Hops)).raw("}")
}
