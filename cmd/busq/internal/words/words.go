// Package words formats counts, long texts and shell arguments for the command line's notes, errors and tables.
package words

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Count writes a number of things, as in "1 message" and "2 messages".
func Count[N int | int64](n N, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

// shortLength is the most characters that Shorten keeps.
const shortLength = 60

// Shorten cuts a text so that it fits in a table's cell or in an error.
func Shorten(text string) string {
	if start := fmt.Sprintf("%.*s", shortLength, text); start != text {
		return start + "…"
	}
	return text
}

// Unquoted returns the text of a JSON string, and any other JSON value as it is written.
func Unquoted(value []byte) string {
	if text, err := jsontext.AppendUnquote(nil, value); err == nil {
		return string(text)
	}
	return string(value)
}

var needsNoQuotes = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellQuote quotes a text, where that is needed, so that a shell reads it as one argument.
func ShellQuote(text string) string {
	if needsNoQuotes.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
