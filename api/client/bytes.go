package client

import "github.com/go-json-experiment/json/jsontext"

// Bytes is a payload that is stored as it is, rather than as JSON. Only a push or a queued request takes one. A plain
// []byte is JSON like any other value: a string of base64, which is stored as that text.
type Bytes []byte

// Bytes returns a payload that was pushed as bytes. It reports false for one that is JSON.
func (m Message) Bytes() (Bytes, bool) { return bytesOf(m.Payload, m.Binary) }

// Bytes returns a payload that was pushed as bytes. It reports false for one that is JSON or was omitted.
func (m BusMessage) Bytes() (Bytes, bool) { return bytesOf(m.Payload, m.Binary && !m.Omitted) }

func bytesOf(payload jsontext.Value, binary bool) (Bytes, bool) {
	var data []byte
	if !binary || decode(payload, &data) != nil {
		return nil, false
	}
	return data, true
}
