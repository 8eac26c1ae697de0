package sqs

import (
	"bytes"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/wire"
)

// extrasName is the entry of meta that holds a message's extras. SQS reserves the prefix "aws.", so no attribute has this name.
const extrasName = "aws.sqs"

var errForbiddenCharacter = invalidContents.fault("Invalid characters found. Valid unicode characters are " +
	"#x9 | #xA | #xD | #x20 to #xD7FF | #xE000 to #xFFFD | #x10000 to #x10FFFF")

// extras are the parts of an SQS message for which a native message has no field. They are stored in its meta.
type extras struct {
	// Attributes of the plain type String are stored as entries of meta, and only the others are stored in this field.
	Attributes      messageAttributes `json:"attributes,omitempty"`
	TraceHeader     string            `json:"trace_header,omitempty"`
	GroupID         string            `json:"group_id,omitempty"`
	DeduplicationID string            `json:"deduplication_id,omitempty"`
}

// forbidden reports whether a character is one that XML, and so SQS, cannot carry.
func forbidden(r rune) bool {
	return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF
}

// isText reports whether a string is UTF-8 with no forbidden character.
func isText(text string) bool {
	for i := range len(text) {
		if text[i]-' ' >= utf8.RuneSelf-' ' { // Printable ASCII, which most text is, needs no decoding.
			return utf8.ValidString(text[i:]) && !strings.ContainsFunc(text[i:], forbidden)
		}
	}
	return true
}

// payloadOf returns the native payload for a body. A JSON object or array stays as it is, and any other body becomes a string.
func payloadOf(body []byte) []byte {
	if first, last := body[0], body[len(body)-1]; first == '{' && last == '}' || first == '[' && last == ']' {
		shallow := len(body) <= 2*wire.MaxPayloadDepth || withinBounds(body, wire.MaxPayloadDepth, len(body))
		if shallow && jsontext.Value(body).IsValid(repeatedNames) {
			return body
		}
	}
	quoted, _ := jsontext.AppendQuote(make([]byte, 0, len(body)+2), body) // The body has passed isText.
	return quoted
}

// bodyOf is the reverse of payloadOf. A binary payload, which only a native push can store, becomes base64.
func bodyOf(payload []byte, binary bool) []byte {
	switch {
	case binary:
		return base64.StdEncoding.AppendEncode(nil, payload)
	case len(payload) == 0 || payload[0] != '"':
		return payload
	case bytes.IndexByte(payload, '\\') < 0:
		return payload[1 : len(payload)-1]
	default:
		text, _ := jsontext.AppendUnquote(make([]byte, 0, len(payload)), payload) // A stored payload is valid JSON.
		return text
	}
}

// meta encodes the extras as a message's meta, always to the same bytes, so that a retry has the same fingerprint.
func (e extras) meta() []byte {
	if len(e.Attributes) == 0 && e.TraceHeader == "" && e.GroupID == "" && e.DeduplicationID == "" {
		return nil
	}
	entries := map[string]string{}
	typed := messageAttributes{}
	for name, attribute := range e.Attributes {
		if attribute.DataType == stringType {
			entries[name] = attribute.StringValue
		} else {
			typed[name] = attribute
		}
	}
	e.Attributes = typed
	if rest := encodeStored(e); string(rest) != "{}" {
		entries[extrasName] = string(rest)
	}
	return encodeStored(entries)
}

// extrasOf reads meta that either API wrote. It leaves out what is not valid in SQS.
func extrasOf(meta []byte) (e extras) {
	if len(meta) == 0 {
		return e
	}
	var entries map[string]string
	if err := json.Unmarshal(meta, &entries); err != nil {
		return e
	}
	if rest, found := entries[extrasName]; found {
		if err := json.Unmarshal([]byte(rest), &e); err != nil || e.Attributes.check() != nil {
			e = extras{}
		}
	}
	if e.Attributes == nil {
		e.Attributes = messageAttributes{}
	}
	for name, value := range entries {
		if isAttributeName(name) && value != "" && isText(value) {
			e.Attributes[name] = messageAttribute{DataType: stringType, StringValue: value}
		}
	}
	return e
}

// encodeStored encodes a value as JSON with sorted names. It cannot fail, because callers have checked the value's text.
func encodeStored(value any) []byte {
	encoded, _ := json.Marshal(value, json.Deterministic(true))
	return encoded
}

func md5Hex(data []byte) string {
	sum := md5.Sum(data)
	return hex.EncodeToString(sum[:])
}

// contentID returns the deduplication id that ContentBasedDeduplication gives a body.
func contentID(body []byte) string {
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:])
}
