package client

import (
	"bytes"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

// Any payload comes out of an answer byte for byte, and no part of an answer is taken for the whole.
func FuzzPayloadsAreFoundInAnswers(f *testing.F) {
	for _, payload := range []string{
		`1`, `-1.5e+3`, `null`, `""`, `"\\"`, `"\\\""`, `"a\"}]"`, `[]`,
		`{ "a" : [ 1, {"}": "]\\"} ],` + "\n" + `"cursor": 9 }`, `"cut`,
	} {
		f.Add([]byte(payload))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		answer := []byte(`{"messages":[{"payload":` + string(payload) + `,"seq":1}, {"payload":2}],"cursor":2}`)
		var page busPage
		err := decode(answer, &page)
		if !jsontext.Value(payload).IsValid(verbatim) {
			return
		}
		if err != nil || page.Cursor != 2 || len(page.Messages) != 2 ||
			!bytes.Equal(page.Messages[0].Payload, bytes.TrimSpace(payload)) {
			t.Fatalf("%s gave %+v, %v", answer, page, err)
		}
		for length := range answer {
			if decode(answer[:length], new(busPage)) == nil {
				t.Fatalf("%s was taken for whole", answer[:length])
			}
		}
	})
}
