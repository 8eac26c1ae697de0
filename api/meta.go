package api

import (
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/busq/busq/api/wire"
)

var errMetaTooLarge = problem(wire.CodeTooLarge, "meta is at most %d entries and %d bytes in all; move the rest to the payload", wire.MaxMetaEntries, wire.MaxMetaBytes)

// meta returns the meta in the call's headers as a JSON object, or nil.
func (c *call) meta() []byte {
	var entries map[string]string
	for header, values := range c.request.Header {
		name, isMeta := strings.CutPrefix(header, wire.HeaderMetaPrefix)
		if !isMeta && header != "Traceparent" && header != "Tracestate" {
			continue
		}
		if _, overridden := c.request.Header[wire.HeaderMetaPrefix+header]; overridden && !isMeta {
			continue
		}
		if entries == nil {
			entries = map[string]string{}
		}
		entries[strings.ToLower(name)] = strings.Join(values, ",")
	}
	encoded, err := encodeMeta(entries)
	c.fail(err)
	return encoded
}

// meta reads an object of strings, and returns it as the call's meta does.
func (r *reader) meta() []byte {
	entries := map[string]string{}
	for r.enter('{', "an object of strings"); r.more('}'); {
		name := r.text()
		if _, repeated := entries[name]; repeated {
			r.reject("is repeated")
		}
		if entries[name] = r.text(); len(entries) > wire.MaxMetaEntries {
			r.fail(errMetaTooLarge)
		}
	}
	encoded, err := encodeMeta(entries)
	r.fail(err)
	return encoded
}

// encodeMeta sorts the names, so that a repeated push has the same bytes.
func encodeMeta(entries map[string]string) ([]byte, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	size := 0
	for name, value := range entries {
		if name == "" {
			return nil, invalid("a meta entry has no name")
		}
		size += len(name) + len(value)
	}
	if len(entries) > wire.MaxMetaEntries || size > wire.MaxMetaBytes {
		return nil, errMetaTooLarge
	}
	encoded, err := json.Marshal(entries, json.Deterministic(true))
	if err != nil {
		return nil, invalid("a Busq-Meta header is not UTF-8; percent-encode its value")
	}
	return encoded, nil
}
