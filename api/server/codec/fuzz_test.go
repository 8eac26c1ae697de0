package codec

import (
	"bytes"
	"encoding/json"
	"net/http"
	"testing"
	"unicode/utf8"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue"
)

// FuzzBatchEnvelope compares the one-pass reader with encoding/json. Both must read the same from what the
// reader accepts, and a refusal must never be an internal error.
func FuzzBatchEnvelope(f *testing.F) {
	for _, seed := range []string{
		`{"messages":[{"subject":"a.b","payload":{"a":1.10,"a":1e400},"expiry":"1h","delay":0,` +
			`"meta":{"k":"\u00e9"},"hops":2}],"delete":["r"]}`,
		` { "messages" : [ { "payload" : null , "s\u0075bject" : "a", "meta": null } , {"subject":"a","payload": [ 1 ] } ] } `,
		`{"messages":[{"subject":"a","payload":[1,]}]}`, `{"messages":[null]}`, `{"messages":{`, `null`, `{"delete":[1]}`,
		`{"messages":[{"binary":true,"subject":"a","payload":"AP\/+","entity":"é",` +
			`"if_waiting":"keep","priority":9,"at":"2030-01-01T00:00:00+01:00"}]}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		var push queue.PushCall
		err := Object(Input{Body: body, Sender: new(queue.Caller)}, BatchFields, func(r *Reader, field string) {
			BatchField(r, field, &push, PushForm)
		})
		if err != nil {
			if p := problem.Of(err); p.Status >= http.StatusInternalServerError {
				t.Fatalf("refused with %v", p)
			}
			return
		}
		var want wire.Batch
		if err := json.Unmarshal(body, &want); err != nil || !utf8.Valid(body) || len(want.Messages) != len(push.Messages) ||
			len(want.Delete) != len(push.Delete) {
			t.Fatalf("accepted as %+v, but it is %+v (%v)", push, want, err)
		}
		for i, got := range push.Messages {
			m := want.Messages[i]
			if m.Binary {
				var decoded []byte
				if err := json.Unmarshal(m.Payload, &decoded); err != nil {
					t.Fatal(err)
				}
				m.Payload = decoded
			}
			if got.Entity != m.Entity || got.Subject != m.Subject || !bytes.Equal(got.Payload, m.Payload) ||
				got.Hops != m.Hops || wire.Duration(got.Delay) != m.Delay {
				t.Fatalf("message %d is %+v, want %+v", i, got, m)
			}
		}
	})
}

func FuzzPayload(f *testing.F) {
	for _, seed := range []string{"", " 1 ", `{"a":1,"a":2}`, "\"\xff\"", "1 2", `["\"[["]`} {
		f.Add([]byte(seed), false)
		f.Add([]byte(seed), true)
	}
	f.Fuzz(func(t *testing.T, body []byte, text bool) {
		payload, err := Payload(body, text, wire.MaxPayloadBytes)
		if err != nil {
			return
		}
		var decoded string
		switch {
		case !json.Valid(payload) || !utf8.Valid(payload):
			t.Fatalf("accepted %q", payload)
		case text && (json.Unmarshal(payload, &decoded) != nil || decoded != string(body)):
			t.Fatalf("the text became %q", payload)
		}
	})
}
