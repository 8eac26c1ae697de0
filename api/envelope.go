package api

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/wire"
)

// A reader walks a body's envelope in one pass. Reflection would not do: it
// cannot let a payload repeat a key while refusing that in the envelope, stop a
// list at its bound, or hand over payloads without copying them.
//
// Faults go to the call, and after the first a reader does nothing.
type reader struct {
	*call
	decoder *jsontext.Decoder
	// lastText lets a batch share one string among messages of one subject.
	lastText string
	// allowedSubject is the last that was checked, since a fault ends the reading.
	allowedSubject string
}

// fields are the names that an object may have. One that ends in '!' is required.
type fields []string

// envelope reads the body as an object, calling read with each field's name.
func (c *call) envelope(allowed fields, read func(r *reader, field string)) {
	if c.err != nil {
		return
	}
	if len(trimSpace(c.body)) == 0 {
		c.fail(invalid("the body is empty; send a JSON object with %s", allowed))
		return
	}
	if c.compressed() {
		c.fail(invalid(compressedDetail))
		return
	}
	walk := walker(func(decoder *jsontext.Decoder) error {
		r := &reader{call: c, decoder: decoder}
		r.object(allowed, func(field string) { read(r, field) })
		return c.err
	})
	if err := json.Unmarshal(c.body, &walk, lenientNames); err != nil {
		c.fail(invalid("the body is not valid JSON: %s", syntaxFault(err)))
	}
}

// likelyMessages sizes a batch's list, so that it seldom has to grow.
func (c *call) likelyMessages() int {
	const usualBytes, most = 256, 128
	return min(len(c.body)/usualBytes+1, most)
}

type walker func(*jsontext.Decoder) error

func (w *walker) UnmarshalJSONFrom(decoder *jsontext.Decoder) error { return (*w)(decoder) }

func (f fields) String() string { return strings.ReplaceAll(strings.Join(f, ", "), "!", "") }

// object reads an object. read must consume the field's value. A null counts as
// a field left out, except for a payload.
func (r *reader) object(allowed fields, read func(field string)) {
	var seen, given uint64
	for r.enter('{', "an object"); r.more('}'); {
		name := r.unquoted()
		i := slices.IndexFunc(allowed, func(field string) bool { return strings.TrimSuffix(field, "!") == string(name) })
		switch {
		case r.err != nil:
			return
		case i < 0:
			r.reject("is an unknown field; the fields are %s", allowed)
			return
		case seen&(1<<i) != 0:
			r.reject("is repeated; give it once")
			return
		}
		seen |= 1 << i
		field := strings.TrimSuffix(allowed[i], "!")
		if field != "payload" && r.decoder.PeekKind() == 'n' {
			r.value()
			continue
		}
		given |= 1 << i
		read(field)
	}
	for i, field := range allowed {
		if name, required := strings.CutSuffix(field, "!"); required && given&(1<<i) == 0 {
			r.reject("needs the field %q", name)
		}
	}
}

// list reads an array of at most limit items. read must consume one.
func (r *reader) list(limit int, read func()) {
	count := 0
	for r.enter('[', "a list"); r.more(']'); count++ {
		if count == limit {
			r.fail(problem(wire.CodeTooLarge, "%s has more than %d items; send fewer at a time", describePlace(r.decoder.StackPointer().Parent()), limit))
			return
		}
		read()
	}
}

// texts reads a list of strings. An empty one is not nil.
func (r *reader) texts(limit int) []string {
	texts := []string{}
	r.list(limit, func() { texts = append(texts, r.text()) })
	return texts
}

func (r *reader) text() string {
	if text := r.unquoted(); string(text) != r.lastText {
		r.lastText = string(text)
	}
	return r.lastText
}

func (r *reader) flag() bool {
	value := r.value()
	if value.Kind() != 't' && value.Kind() != 'f' {
		r.reject("must be true or false")
	}
	return value.Kind() == 't'
}

func (r *reader) number(least, most int) int {
	n, err := strconv.Atoi(string(r.value()))
	if err != nil || n < least || n > most {
		r.reject("must be a whole number from %d to %d", least, most)
	}
	return n
}

func (r *reader) hops() int {
	hops := r.number(0, math.MaxInt32)
	r.place(checkHops(hops))
	return hops
}

func (r *reader) duration(allowed span) time.Duration {
	d, err := allowed.parse(string(bytes.Trim(r.value(), `"`)))
	if err != nil {
		r.place(invalid("%v", err))
	}
	return d
}

// time reads a time, and returns it in cluster time.
func (r *reader) time() int64 {
	at, err := r.parseTime(string(r.unquoted()))
	if err != nil {
		r.reject("%v", err)
	}
	return at
}

// sendTo reads a subject that the token may send to.
func (r *reader) sendTo() string {
	name := r.text()
	if r.err == nil && (name == "" || name != r.allowedSubject) {
		r.call.sendTo(name)
		fault := r.err
		r.err, r.allowedSubject = nil, name
		r.place(fault)
	}
	return name
}

// payload reads any JSON value, and returns it as a slice of the body.
func (r *reader) payload() []byte { return r.payloadUpTo(wire.MaxPayloadBytes) }

func (r *reader) payloadUpTo(limit int) []byte {
	if r.err != nil {
		return nil
	}
	value, err := r.decoder.ReadValue()
	if err != nil {
		r.place(problem(wire.CodeInvalidPayload, "not one JSON value in UTF-8 (%s)", syntaxFault(err)))
		return nil
	}
	r.place(checkPayloadBounds(value, limit))
	end := int(r.decoder.InputOffset())
	return r.body[end-len(value) : end : end]
}

func (r *reader) value() jsontext.Value {
	if r.err != nil {
		return nil
	}
	value, err := r.decoder.ReadValue()
	r.malformed(err)
	return value
}

// unquoted reads a string, which is valid until the next read.
func (r *reader) unquoted() []byte {
	value := r.value()
	if value.Kind() != '"' {
		r.reject("must be a string")
		return nil
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	text, err := jsontext.AppendUnquote(nil, value)
	r.malformed(err)
	return text
}

func (r *reader) enter(kind jsontext.Kind, what string) {
	if r.err != nil {
		return
	}
	token, err := r.decoder.ReadToken()
	if r.malformed(err); token.Kind() != kind {
		r.reject("must be %s", what)
	}
}

// more reports whether an item follows, and otherwise consumes the end.
func (r *reader) more(end jsontext.Kind) bool {
	if r.err != nil {
		return false
	}
	if r.decoder.PeekKind() != end {
		return true
	}
	_, err := r.decoder.ReadToken()
	r.malformed(err)
	return false
}

func (r *reader) malformed(err error) {
	if err != nil {
		r.fail(invalid("the body is not valid JSON: %s", syntaxFault(err)))
	}
}

// reject refuses the value that was just read.
func (r *reader) reject(format string, args ...any) {
	if r.err == nil {
		r.err = invalid("%s %s", describePlace(r.decoder.StackPointer()), fmt.Sprintf(format, args...))
	}
}

// place notes a fault, if there is one, as being in the value that was just read.
func (r *reader) place(err error) {
	if err != nil && r.err == nil {
		fault := problemOf(err)
		r.err = problem(fault.Code, "%s: %s", describePlace(r.decoder.StackPointer()), fault.Detail)
	}
}

// describePlace writes /messages/3/expiry as messages[3].expiry.
func describePlace(pointer jsontext.Pointer) string {
	place := ""
	for token := range pointer.Tokens() {
		if _, err := strconv.Atoi(token); err == nil {
			place += fmt.Sprintf("[%s]", token)
		} else {
			place += fmt.Sprintf(".%.40s", token)
		}
	}
	if place == "" {
		return "the body"
	}
	return strings.TrimPrefix(place, ".")
}
