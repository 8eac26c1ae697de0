package rest

import (
	"maps"
	"net/url"
	"strings"

	"github.com/busq/busq/api/server/codec"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
)

// Meta checks the meta in the call's headers, and returns it as a JSON object, or nil.
func (c *Call) Meta() []byte {
	encoded, err := codec.EncodeMeta(c.metaEntries())
	c.Fail(err)
	return encoded
}

// metaEntries collects the meta in the call's headers. Busq-Meta wins over Busq-Meta-NAME, and that over the
// tracing headers.
func (c *Call) metaEntries() map[string]string {
	var entries map[string]string
	for header, values := range c.Request.Header {
		name, isMeta := strings.CutPrefix(header, wire.HeaderMetaPrefix)
		if !isMeta && header != "Traceparent" && header != "Tracestate" {
			continue
		}
		if _, overridden := c.Request.Header[wire.HeaderMetaPrefix+header]; overridden && !isMeta {
			continue
		}
		entries = withEntry(entries, strings.ToLower(name), strings.Join(values, ","))
	}
	lines := c.Request.Header[wire.HeaderMeta]
	if lines == nil {
		return entries
	}
	form, err := parseMetaForm(lines)
	c.Fail(err)
	if entries == nil {
		return form
	}
	maps.Copy(entries, form)
	return entries
}

// withEntry sets an entry. It makes the map only when needed, since most calls have no meta.
func withEntry(entries map[string]string, name, value string) map[string]string {
	if entries == nil {
		entries = map[string]string{}
	}
	entries[name] = value
	return entries
}

// parseMetaForm reads Busq-Meta headers. They carry names in the header's value, because proxies drop a header whose
// own name has '_' or '.'. A proxy or a browser may join repeated headers with ", ", which a form never holds.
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
		entries[name] = value
		if len(entries) > wire.MaxMetaEntries+wire.LinkMetaEntries {
			return nil, wire.CheckMeta(entries)
		}
	}
	return entries, nil
}
