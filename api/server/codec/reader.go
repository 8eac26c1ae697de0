package codec

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
)

// A Reader walks a JSON body in one pass. Reflection would not do: it cannot let a payload repeat a key while
// refusing that in the envelope around it, stop a list at its bound, or hand over payloads without copying them.
//
// It keeps its first error, and after that does nothing.
type Reader struct {
	Input
	decoder *jsontext.Decoder
	err     error
	// lastText lets a batch share one string among messages of one subject.
	lastText string
	// allowedSubject is the last subject that passed its check, which a batch then need not repeat.
	allowedSubject string
	// lastParent is the parent that a draft named last, and lastParentText is its JSON.
	lastParent     *wire.Parent
	lastParentText []byte
	// draft is the message being read. It is here so that a batch allocates none.
	draft wire.Draft
}

// An Input is a body, and what a Reader needs to know of the call.
type Input struct {
	Body []byte
	// Skew is added to a time that the caller gives, in milliseconds, to make cluster time.
	Skew int64
	// Sender checks the subject of each message.
	Sender interface{ MaySend(subject string) error }
}

// Fields are the names that an object may have. One that ends in '!' is required.
type Fields []string

// Object reads a body that is one object, calling read with each field's name. read must not keep the Reader.
func Object(in Input, allowed Fields, read func(r *Reader, field string)) error {
	w := walkers.Get().(*walker)
	*w = walker{Reader: Reader{Input: in}, allowed: allowed, read: read}
	w.malformed(json.Unmarshal(in.Body, w, lenientNames))
	err := w.err
	*w = walker{}
	walkers.Put(w)
	return err
}

// LikelyMessages estimates the number of messages in a batch, so that their slice seldom has to grow.
func LikelyMessages(body []byte) int {
	const usualBytes, most = 256, 128
	return min(len(body)/usualBytes+1, most)
}

// A walker borrows the JSON library's pooled decoder for a Reader.
type walker struct {
	Reader
	allowed Fields
	read    func(r *Reader, field string)
}

var walkers = sync.Pool{New: func() any { return new(walker) }}

func (w *walker) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	w.decoder = decoder
	w.Object(w.allowed, func(field string) { w.read(&w.Reader, field) })
	return w.err
}

func (f Fields) String() string { return strings.ReplaceAll(strings.Join(f, ", "), "!", "") }

// Object reads an object. read must consume the field's value. A null counts as
// a field left out, except for a payload.
func (r *Reader) Object(allowed Fields, read func(field string)) {
	r.object(allowed, func(i int) { read(strings.TrimSuffix(allowed[i], "!")) })
}

// object is Object for a caller that wants each field's position in allowed.
func (r *Reader) object(allowed Fields, read func(i int)) {
	var seen, given uint64
	r.enter('{', "an object")
	for r.more('}') {
		name := r.Unquoted()
		i := slices.IndexFunc(allowed, func(field string) bool { return strings.TrimSuffix(field, "!") == string(name) })
		switch {
		case r.err != nil:
			return
		case i < 0:
			r.Reject("is an unknown field; the fields are %s", allowed)
			return
		case seen&(1<<i) != 0:
			r.Reject("is repeated; give it once")
			return
		}
		seen |= 1 << i
		if !strings.HasPrefix(allowed[i], "payload") && r.decoder.PeekKind() == 'n' {
			r.Value()
			continue
		}
		given |= 1 << i
		read(i)
	}
	for i, field := range allowed {
		if name, required := strings.CutSuffix(field, "!"); required && given&(1<<i) == 0 {
			r.Reject("needs the field %q", name)
		}
	}
}

// List reads an array of at most limit items. read must consume one.
func (r *Reader) List(limit int, read func()) {
	count := 0
	r.enter('[', "a list")
	for ; r.more(']'); count++ {
		if count == limit {
			r.Fail(problem.New(wire.CodeTooLarge, "%s has more than %d items; send fewer at a time",
				describePlace(r.decoder.StackPointer().Parent()), limit))
			return
		}
		read()
	}
}

// Texts reads a list of strings. An empty list is returned as an empty slice, not as nil.
func (r *Reader) Texts(limit int) []string {
	texts := []string{}
	r.List(limit, func() { texts = append(texts, r.Text()) })
	return texts
}

// Text reads a string.
func (r *Reader) Text() string {
	if text := r.Unquoted(); string(text) != r.lastText {
		r.lastText = string(text)
	}
	return r.lastText
}

// Flag reads true or false.
func (r *Reader) Flag() bool {
	value := r.Value()
	if value.Kind() != 't' && value.Kind() != 'f' {
		r.Reject("must be true or false")
	}
	return value.Kind() == 't'
}

// Number reads a whole number from least to most.
func (r *Reader) Number(least, most int) int {
	n, err := strconv.Atoi(string(r.Value()))
	if err != nil || n < least || n > most {
		r.Reject("must be a whole number from %d to %d", least, most)
	}
	return n
}

// Hops reads and checks a count of hops.
func (r *Reader) Hops() int {
	hops := r.Number(0, math.MaxInt32)
	r.placeInField(wire.CheckHops(hops))
	return hops
}

// Duration reads a duration in the allowed range.
func (r *Reader) Duration(allowed Span) time.Duration {
	d, err := allowed.Parse(string(bytes.Trim(r.Value(), `"`)))
	if err != nil {
		r.Place(problem.Invalid("%v", err))
	}
	return d
}

// SendTo reads a subject that the token may send to.
func (r *Reader) SendTo() string {
	name := r.Text()
	if r.err == nil && (name == "" || name != r.allowedSubject) {
		r.Place(r.Sender.MaySend(name))
		r.allowedSubject = name
	}
	return name
}

// Payload reads any JSON value, and returns it as a slice of the body.
func (r *Reader) Payload() []byte { return r.payloadUpTo(wire.MaxPayloadBytes) }

func (r *Reader) payloadUpTo(limit int) []byte {
	if r.err != nil {
		return nil
	}
	value, err := r.decoder.ReadValue()
	if err != nil {
		r.Place(problem.New(wire.CodeInvalidPayload, "not one JSON value in UTF-8 (%s)", syntaxError(err)))
		return nil
	}
	r.Place(checkPayloadBounds(value, limit))
	end := int(r.decoder.InputOffset())
	return r.Body[end-len(value) : end : end]
}

// Value reads any JSON value, which is valid until the next read.
func (r *Reader) Value() jsontext.Value {
	if r.err != nil {
		return nil
	}
	value, err := r.decoder.ReadValue()
	r.malformed(err)
	return value
}

// Unquoted reads a string, which is valid until the next read.
func (r *Reader) Unquoted() []byte {
	value := r.Value()
	if value.Kind() != '"' {
		r.Reject("must be a string")
		return nil
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	text, err := jsontext.AppendUnquote(nil, value)
	r.malformed(err)
	return text
}

func (r *Reader) enter(kind jsontext.Kind, what string) {
	if r.err != nil {
		return
	}
	token, err := r.decoder.ReadToken()
	r.malformed(err)
	if token.Kind() != kind {
		r.Reject("must be %s", what)
	}
}

// more reports whether an item follows, and otherwise consumes the end.
func (r *Reader) more(end jsontext.Kind) bool {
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

func (r *Reader) malformed(err error) {
	if err != nil {
		r.Fail(problem.Invalid("the body is not valid JSON: %s", syntaxError(err)))
	}
}

// Fail records an error, unless the reader already has one.
func (r *Reader) Fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// Reject refuses the value that was just read.
func (r *Reader) Reject(format string, args ...any) {
	if r.err == nil {
		r.err = problem.Invalid("%s %s", describePlace(r.decoder.StackPointer()), fmt.Sprintf(format, args...))
	}
}

// Place records an error, if there is one, as being in the value that was just read. A *wire.FieldError is placed
// in that value's field.
func (r *Reader) Place(err error) {
	if err == nil || r.err != nil {
		return
	}
	pointer := r.decoder.StackPointer()
	if fault, ok := errors.AsType[*wire.FieldError](err); ok {
		r.err = problem.New(fault.Code, "%s: %s", describePlace(pointer.AppendToken(fault.Field)), fault.Reason)
		return
	}
	fault := problem.Of(err)
	r.err = problem.New(fault.Code, "%s: %s", describePlace(pointer), fault.Detail)
}

// placeInField is Place for when the value that was just read is the field that the error names.
func (r *Reader) placeInField(err error) {
	if err == nil {
		return
	}
	if fault, ok := errors.AsType[*wire.FieldError](err); ok {
		err = wire.NewProblem(fault.Code, fault.Reason)
	}
	r.Place(err)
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
