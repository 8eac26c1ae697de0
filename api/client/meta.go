package client

import (
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/busq/busq/api/wire"
)

// metaLineBytes is the length past which meta takes another header line. nginx takes 8 KiB in one line.
const metaLineBytes = 7 << 10

// metaHeader carries meta on the routes whose body is the payload.
func metaHeader(meta map[string]string) http.Header {
	if len(meta) == 0 {
		return nil
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(meta)) {
		entry := escapeForm(name) + "=" + escapeForm(meta[name])
		if last := len(lines) - 1; last >= 0 && len(lines[last])+len(entry) < metaLineBytes {
			lines[last] += "&" + entry
		} else {
			lines = append(lines, entry)
		}
	}
	return http.Header{wire.HeaderMeta: lines}
}

// escapeForm escapes only what a form or a header cannot hold. url.QueryEscape would triple the size of most text
// that is not English, and so pass a proxy's limit on a header.
func escapeForm(text string) string {
	escaped := make([]byte, 0, len(text))
	for _, b := range []byte(text) {
		switch {
		case b == ' ':
			escaped = append(escaped, '+')
		case b < ' ', b == 0x7f, b == '%', b == '&', b == '+', b == '=':
			escaped = fmt.Appendf(escaped, "%%%02X", b)
		default:
			escaped = append(escaped, b)
		}
	}
	return string(escaped)
}
