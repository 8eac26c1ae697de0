package sqs

import (
	"bytes"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// These bound a request in either wire format, well above what a valid one needs. They keep a small request from decoding
// into a large structure.
const (
	maxDepth      = 16
	maxParameters = 2000
)

// repeatedNames lets an object repeat a name, and keeps the last value. The decoder then needs no set of names.
var repeatedNames = jsontext.AllowDuplicateNames(true)

func decodeJSON(body []byte, input any) error {
	if len(bytes.TrimSpace(body)) == 0 {
		return nil
	}
	if !withinBounds(body, maxDepth, maxParameters) {
		return malformedJSON.fault("a request is at most %d levels deep, with at most %d values", maxDepth, maxParameters)
	}
	err := json.Unmarshal(body, input, repeatedNames)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		inMessageBody := syntax.JSONPointer.LastToken() == "MessageBody"
		if inMessageBody && jsontext.Value(body).IsValid(repeatedNames, jsontext.AllowInvalidUTF8(true)) {
			return errForbiddenCharacter
		}
		return malformedJSON.fault("the body is not JSON in UTF-8: %v, at byte %d", syntax.Err, syntax.ByteOffset)
	}
	if meaning, ok := errors.AsType[*json.SemanticError](err); ok {
		return malformedJSON.fault("the value at %.200q is not of the type that SQS takes there", meaning.JSONPointer)
	}
	if err != nil {
		return malformedJSON.fault("the body is not JSON: it ends too soon")
	}
	return nil
}

// withinBounds reports whether a text has at most some depth and some number of values. It does not check that it is JSON.
func withinBounds(text []byte, depth, values int) bool {
	for i := 0; i < len(text) && depth >= 0 && values > 0; i++ {
		switch text[i] {
		case '"':
			i = closingQuote(text, i)
		case '[', '{':
			depth--
		case ']', '}':
			depth++
		case ',':
			values--
		}
	}
	return depth >= 0 && values > 0
}

// closingQuote returns the position of the quote that closes the string which opens at a position, or the text's length.
func closingQuote(text []byte, at int) int {
	for {
		ahead := bytes.IndexByte(text[at+1:], '"')
		if ahead < 0 {
			return len(text)
		}
		at += 1 + ahead
		backslashes := 0
		for text[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at
		}
	}
}

func encodeJSON(output any) ([]byte, error) { return json.Marshal(output, repeatedNames) }
