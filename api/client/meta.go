package client

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/busq/busq/api/wire"
)

// plainName is what every proxy allows in a header's name, and what a node does not change.
const plainName = "abcdefghijklmnopqrstuvwxyz0123456789-"

// formEscaper escapes no more than it must, since proxies limit a header's size.
var formEscaper = strings.NewReplacer("%", "%25", "&", "%26", "+", "%2B", " ", "+")

func plainEntry(name, value string) bool {
	return name != "" && strings.Trim(name, plainName) == "" && fitsHeader(value) && value == strings.Trim(value, " ") && utf8.ValidString(value)
}

// passesAnyProxy reports whether meta arrives unchanged as Busq-Meta-NAME headers.
func passesAnyProxy(meta map[string]string) bool {
	for name, value := range meta {
		if !plainEntry(name, value) {
			return false
		}
	}
	return true
}

// metaHeader carries meta on the routes whose body is the payload. Each entry has a header of its name, which any
// node reads. One that a proxy may drop is also in Busq-Meta, which the first release's nodes ignore.
func metaHeader(meta map[string]string) (http.Header, error) {
	if len(meta) == 0 {
		return nil, nil
	}
	header := http.Header{}
	for name, value := range meta {
		if name == "" || strings.Trim(name, plainName+"_.") != "" || !fitsHeader(value) {
			return nil, &Error{Code: codeInvalidRequest, Detail: fmt.Sprintf(
				"meta %q: on a request, a name holds lower-case letters, digits, '_', '-' and '.', and a value no control characters", name)}
		}
		header.Set(wire.HeaderMetaPrefix+name, value)
		if !plainEntry(name, value) {
			header.Add(wire.HeaderMeta, name+"="+formEscaper.Replace(value))
		}
	}
	return header, nil
}

// formHeader carries any meta at all, but only to a node that reads Busq-Meta.
func formHeader(meta map[string]string) http.Header {
	form := url.Values{}
	for name, value := range meta {
		form.Set(name, value)
	}
	return http.Header{wire.HeaderMeta: {form.Encode()}}
}
