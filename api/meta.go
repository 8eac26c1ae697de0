package api

import (
	"maps"
	"net/url"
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
	if lines := c.request.Header[wire.HeaderMeta]; lines != nil {
		form, err := parseMetaForm(lines)
		c.fail(err)
		// A client sends an entry both ways, for the sake of nodes that know only the other.
		if entries == nil {
			entries = form
		} else {
			maps.Copy(entries, form)
		}
	}
	if kind := c.request.Header.Get("Content-Type"); kind != "" && c.flag("binary", false) && entries["content-type"] == "" {
		if entries == nil {
			entries = map[string]string{}
		}
		entries["content-type"] = kind
	}
	encoded, err := encodeMeta(entries)
	c.fail(err)
	return encoded
}

// parseMetaForm reads Busq-Meta headers, which keep names out of the header's
// own name, where proxies drop those with '_' or '.'. A proxy or a browser may
// join repeated headers with ", ", which a form never holds.
func parseMetaForm(lines []string) (map[string]string, error) {
	entries := map[string]string{}
	for pair := range strings.SplitSeq(strings.ReplaceAll(strings.Join(lines, "&"), ", ", "&"), "&") {
		if pair == "" {
			continue
		}
		rawName, rawValue, paired := strings.Cut(pair, "=")
		name, nameErr := url.QueryUnescape(rawName)
		value, valueErr := url.QueryUnescape(rawValue)
		if !paired || nameErr != nil || valueErr != nil {
			return nil, invalid("Busq-Meta has %.40q; write name=value&name=value, and percent-encode each part", pair)
		}
		if _, repeated := entries[name]; repeated {
			return nil, invalid("the name %.40q is repeated in Busq-Meta; give it once", name)
		}
		if entries[name] = value; len(entries) > wire.MaxMetaEntries {
			return nil, errMetaTooLarge
		}
	}
	return entries, nil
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
