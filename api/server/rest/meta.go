package rest

import (
	"maps"
	"net/url"
	"strings"

	"github.com/busq/busq/api/server/codec"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
)

// Meta returns the meta in the call's headers as a JSON object, or nil.
func (c *Call) Meta() []byte {
	var entries map[string]string
	for header, values := range c.Request.Header {
		name, isMeta := strings.CutPrefix(header, wire.HeaderMetaPrefix)
		if !isMeta && header != "Traceparent" && header != "Tracestate" {
			continue
		}
		if _, overridden := c.Request.Header[wire.HeaderMetaPrefix+header]; overridden && !isMeta {
			continue
		}
		if entries == nil {
			entries = map[string]string{}
		}
		entries[strings.ToLower(name)] = strings.Join(values, ",")
	}
	if lines := c.Request.Header[wire.HeaderMeta]; lines != nil {
		form, err := parseMetaForm(lines)
		c.Fail(err)
		// A client sends an entry both ways, for the sake of nodes that know only the other.
		if entries == nil {
			entries = form
		} else {
			maps.Copy(entries, form)
		}
	}
	if kind := c.Request.Header.Get("Content-Type"); kind != "" && c.Flag("binary", false) && entries["content-type"] == "" {
		if entries == nil {
			entries = map[string]string{}
		}
		entries["content-type"] = kind
	}
	encoded, err := codec.EncodeMeta(entries)
	c.Fail(err)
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
			return nil, problem.Invalid("Busq-Meta has %.40q; write name=value&name=value, and percent-encode each part", pair)
		}
		if _, repeated := entries[name]; repeated {
			return nil, problem.Invalid("the name %.40q is repeated in Busq-Meta; give it once", name)
		}
		if entries[name] = value; len(entries) > wire.MaxMetaEntries {
			return nil, codec.ErrMetaTooLarge
		}
	}
	return entries, nil
}
