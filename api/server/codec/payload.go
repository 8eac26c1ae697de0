package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
)

var (
	// A payload may repeat a key. An envelope may not, which its reader checks.
	lenientNames = jsontext.AllowDuplicateNames(true)
	nullPayload  = []byte("null")

	errPayloadTooDeep = problem.New(wire.CodeInvalidPayload, "a payload is at most %d levels deep; flatten it",
		wire.MaxPayloadDepth)
)

// PayloadTooLarge returns the error for a payload of more than limit bytes.
func PayloadTooLarge(limit int) error {
	return problem.New(wire.CodeTooLarge, "a payload is at most %d bytes; store large data elsewhere and send a reference", limit)
}

// Payload checks a body that is a payload, and returns its JSON. With text, it makes a JSON string of the body.
func Payload(body []byte, text bool, limit int) ([]byte, error) {
	if text {
		if !utf8.Valid(body) {
			return nil, problem.New(wire.CodeInvalidPayload, "the text is not UTF-8; convert it, or send binary data as base64")
		}
		quoted, _ := jsontext.AppendQuote(make([]byte, 0, len(body)+2), body)
		return quoted, checkPayloadBounds(quoted, limit)
	}
	payload := TrimSpace(body)
	if len(payload) == 0 {
		return nullPayload, nil
	}
	if err := checkPayloadBounds(payload, limit); err != nil {
		return nil, err
	}
	if !jsontext.Value(payload).IsValid(lenientNames) {
		why := json.Unmarshal(payload, new(jsontext.Value), lenientNames)
		return nil, problem.New(wire.CodeInvalidPayload,
			"the body is not one JSON value in UTF-8 (%s); to send plain text, add text=true", syntaxError(why))
	}
	return payload, nil
}

func checkPayloadBounds(payload []byte, limit int) error {
	switch {
	case len(payload) > limit:
		return PayloadTooLarge(limit)
	case tooDeep(payload):
		return errPayloadTooDeep
	default:
		return nil
	}
}

// tooDeep reports whether JSON is nested past the limit. Most payloads are too short, or have too few brackets, to
// need the scan.
func tooDeep(payload []byte) bool {
	if len(payload) <= 2*wire.MaxPayloadDepth ||
		bytes.Count(payload, []byte("["))+bytes.Count(payload, []byte("{")) <= wire.MaxPayloadDepth {
		return false
	}
	depth := 0
	quoted := false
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

// TrimSpace drops what JSON counts as white space, which is less than Unicode does.
func TrimSpace(text []byte) []byte { return bytes.Trim(text, " \t\r\n") }

// syntaxError returns the text of a decoder's error, without the library's name.
func syntaxError(err error) string {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return "it ends too soon"
	}
	if fault, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Sprintf("%v, at byte %d", fault.Err, fault.ByteOffset)
	}
	return err.Error()
}
