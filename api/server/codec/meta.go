package codec

import (
	"github.com/go-json-experiment/json"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
)

var ErrMetaTooLarge = problem.New(wire.CodeTooLarge, "meta is at most %d entries and %d bytes in all; move the rest to the payload", wire.MaxMetaEntries, wire.MaxMetaBytes)

// Meta reads an object of strings, and returns it as the call's meta does.
func (r *Reader) Meta() []byte {
	entries := map[string]string{}
	for r.enter('{', "an object of strings"); r.more('}'); {
		name := r.Text()
		if _, repeated := entries[name]; repeated {
			r.Reject("is repeated")
		}
		if entries[name] = r.Text(); len(entries) > wire.MaxMetaEntries {
			r.Fail(ErrMetaTooLarge)
		}
	}
	encoded, err := EncodeMeta(entries)
	r.Fail(err)
	return encoded
}

// EncodeMeta sorts the names, so that a repeated push has the same bytes.
func EncodeMeta(entries map[string]string) ([]byte, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	size := 0
	for name, value := range entries {
		if name == "" {
			return nil, problem.Invalid("a meta entry has no name")
		}
		size += len(name) + len(value)
	}
	if len(entries) > wire.MaxMetaEntries || size > wire.MaxMetaBytes {
		return nil, ErrMetaTooLarge
	}
	encoded, err := json.Marshal(entries, json.Deterministic(true))
	if err != nil {
		return nil, problem.Invalid("a Busq-Meta header is not UTF-8; percent-encode its value")
	}
	return encoded, nil
}
