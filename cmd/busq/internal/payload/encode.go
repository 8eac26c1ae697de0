package payload

import (
	"bytes"
	"encoding/json"
)

// Encode returns a value as one line of JSON. It is for the program's own types, which always encode.
func Encode(value any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSuffix(text.Bytes(), []byte("\n"))
}

// EncodeWith encodes a value whose payload field is nil, and puts the given payload in that field's place. An encoder
// would drop the payload's white space.
func EncodeWith(value any, payload []byte) []byte {
	const name = `"payload":`
	return bytes.Replace(Encode(value), []byte(name+"null"), append([]byte(name), payload...), 1)
}
