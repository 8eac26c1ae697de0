package api

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/wire"
)

var (
	// A payload may repeat a key. An envelope may not, which its reader checks.
	lenientNames = jsontext.AllowDuplicateNames(true)
	nullPayload  = []byte("null")

	errPayloadTooDeep = problem(wire.CodeInvalidPayload, "a payload is at most %d levels deep; flatten it", wire.MaxPayloadDepth)
)

func payloadTooLarge(limit int) error {
	return problem(wire.CodeTooLarge, "a payload is at most %d bytes; store large data elsewhere and send a reference", limit)
}

// payload returns the body as a payload of at most limit bytes.
func (c *call) payload(limit int) []byte {
	payload, err := parsePayload(c.body, c.flag("text", false), limit)
	if err != nil && c.compressed() {
		err = problem(wire.CodeInvalidPayload, compressedDetail)
	}
	c.fail(err)
	return payload
}

const compressedDetail = "the body is compressed, and busq does not unpack bodies; send it uncompressed, with no Content-Encoding"

// compressed explains a body that could not be read. The header alone refuses
// nothing, since a gateway may unpack a body and leave the header.
func (c *call) compressed() bool {
	const gzipMagic = "\x1f\x8b"
	coding := c.request.Header.Get("Content-Encoding")
	return bytes.HasPrefix(c.body, []byte(gzipMagic)) || coding != "" && coding != "identity" && !utf8.Valid(c.body)
}

func parsePayload(body []byte, text bool, limit int) ([]byte, error) {
	if text {
		if !utf8.Valid(body) {
			return nil, problem(wire.CodeInvalidPayload, "the text is not UTF-8; convert it, or send binary data as base64")
		}
		quoted, _ := jsontext.AppendQuote(make([]byte, 0, len(body)+2), body)
		return quoted, checkPayloadBounds(quoted, limit)
	}
	payload := trimSpace(body)
	if len(payload) == 0 {
		return nullPayload, nil
	}
	if err := checkPayloadBounds(payload, limit); err != nil {
		return nil, err
	}
	if !jsontext.Value(payload).IsValid(lenientNames) {
		why := json.Unmarshal(payload, new(jsontext.Value), lenientNames)
		return nil, problem(wire.CodeInvalidPayload, "the body is not one JSON value in UTF-8 (%s); to send plain text, add text=true", syntaxFault(why))
	}
	return payload, nil
}

func checkPayloadBounds(payload []byte, limit int) error {
	switch {
	case len(payload) > limit:
		return payloadTooLarge(limit)
	case tooDeep(payload):
		return errPayloadTooDeep
	default:
		return nil
	}
}

func tooDeep(payload []byte) bool {
	if len(payload) <= 2*wire.MaxPayloadDepth || bytes.Count(payload, []byte("["))+bytes.Count(payload, []byte("{")) <= wire.MaxPayloadDepth {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(payload) && depth <= wire.MaxPayloadDepth; i++ {
		switch b := payload[i]; {
		case b == '"':
			quoted = !quoted
		case b == '\\':
			i++
		case quoted:
		case b == '[' || b == '{':
			depth++
		case b == ']' || b == '}':
			depth--
		}
	}
	return depth > wire.MaxPayloadDepth
}

// trimSpace drops what JSON counts as white space, which is less than Unicode does.
func trimSpace(text []byte) []byte { return bytes.Trim(text, " \t\r\n") }

// syntaxFault words a decoder's error without the library's name.
func syntaxFault(err error) string {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return "it ends too soon"
	}
	if fault, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Sprintf("%v, at byte %d", fault.Err, fault.ByteOffset)
	}
	return err.Error()
}
