package payload

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	strict "github.com/go-json-experiment/json"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/words"
)

// TextField is the name under which a file holds a payload as a string of JSON. It is used where the file's format
// would change the payload: its line breaks in JSON Lines, or its white space in YAML.
const TextField = "payload_json"

// A Field is one field of one of the API's types, under its JSON name. Files, tables and flags are all derived from
// those types, so a field that the API gains needs no code here.
type Field struct {
	Name  string
	value reflect.Value
}

// Fields are the fields of one value, in the order of its type.
type Fields []Field

// FieldsOf returns the fields of the struct that target points to, with those of the structs that it embeds. A payload
// appears twice: under its own name, and as TextField.
func FieldsOf(target any) Fields {
	var all Fields
	value := reflect.ValueOf(target).Elem()
	for _, described := range reflect.VisibleFields(value.Type()) {
		name, _, _ := strings.Cut(described.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		field := Field{Name: name, value: value.FieldByIndex(described.Index)}
		all = append(all, field)
		if field.IsPayload() {
			all = append(all, Field{Name: TextField, value: field.value})
		}
	}
	return all
}

// Named returns the field that has a name.
func (all Fields) Named(name string) (Field, error) {
	if i := slices.IndexFunc(all, func(f Field) bool { return f.Name == name }); i >= 0 {
		return all[i], nil
	}
	var names []string
	for _, f := range all {
		names = append(names, f.Name)
	}
	return Field{}, fmt.Errorf("unknown field %.60q; the fields are %s", name, strings.Join(names, ", "))
}

// Target returns a pointer to the field's value.
func (f Field) Target() any { return f.value.Addr().Interface() }

// IsPayload reports whether the field holds a payload.
func (f Field) IsPayload() bool { return f.Name == "payload" || f.Name == TextField }

// Nested returns the fields of a field that holds a schedule's message. It returns nil for any other field.
func (f Field) Nested() Fields {
	if draft, ok := f.Target().(*wire.Draft); ok {
		return ScheduledFields(draft)
	}
	return nil
}

// ScheduledFields returns the fields that the message of a schedule may have.
func ScheduledFields(message *wire.Draft) Fields {
	return slices.DeleteFunc(FieldsOf(message), func(f Field) bool { return notScheduled[f.Name] })
}

// notScheduled names the fields that only an import takes, at, since each run has a time of its own, and parent,
// since no message waits for children for ever.
var notScheduled = func() map[string]bool {
	names := map[string]bool{"at": true, "parent": true}
	for _, field := range wire.DraftFields() {
		if field.ImportOnly {
			names[field.Name] = true
		}
	}
	return names
}()

// HoldsText reports whether the field holds only text: a string, or a list or a map of strings.
func (f Field) HoldsText() bool {
	held := f.value.Type()
	if held.Kind() == reflect.Slice || held.Kind() == reflect.Map {
		held = held.Elem()
	}
	return held.Kind() == reflect.String || f.Name == TextField
}

// Get returns the field's value as JSON, or nil if it is not set. It returns a payload byte for byte, under the
// payload's own name only.
func (f Field) Get() []byte {
	switch {
	case f.Name == TextField, f.value.IsZero(), f.value.Kind() == reflect.Map && f.value.Len() == 0:
		return nil
	case f.IsPayload():
		return f.value.Bytes()
	}
	return Encode(f.Target())
}

// Set reads the field's value from JSON, which it copies. Null leaves the field unset, unless the field is a payload.
func (f Field) Set(value []byte) error {
	var err error
	switch {
	case f.IsPayload() && f.Name != TextField:
		err = f.setPayload(value)
	case string(value) == "null":
	case f.Name == TextField:
		err = f.setPayloadFromText(value)
	default:
		err = f.unmarshal(value)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	return nil
}

// CopyFrom gives the field the value of the same field of another struct.
func (f Field) CopyFrom(other Field) { f.value.Set(other.value) }

func (f Field) unmarshal(value []byte) error {
	err := strict.Unmarshal(value, f.Target(), AllowRepeatedNames)
	if err == nil {
		return nil
	}
	if expected := f.expected(); expected != "" {
		return fmt.Errorf("%s is not %s", words.Shorten(string(value)), expected)
	}
	if fault, ok := errors.AsType[*strict.SemanticError](err); ok && fault.Err != nil {
		return fault.Err
	}
	return err
}

// expected describes the kind of value that the field holds. It is empty for a type whose own errors say that.
func (f Field) expected() string {
	held := f.value.Type()
	if held.Kind() == reflect.Pointer {
		held = held.Elem()
	}
	switch held {
	case reflect.TypeFor[wire.Duration](), reflect.TypeFor[json.RawMessage]():
		return ""
	case reflect.TypeFor[wire.Time]():
		return "a time with an offset, like 2026-01-31T08:00:00Z"
	case reflect.TypeFor[wire.Rate]():
		return "a rate above zero, like 10/1s"
	}
	return expectedByKind[held.Kind()]
}

var expectedByKind = map[reflect.Kind]string{
	reflect.String: "text",
	reflect.Bool:   "true or false",
	reflect.Int:    "a whole number",
	reflect.Int64:  "a whole number",
	reflect.Slice:  "a list of texts",
	reflect.Map:    "a set of names, each with a text",
}

func (f Field) setPayload(payload []byte) error {
	if !f.value.IsNil() {
		return errors.New("give payload or " + TextField + ", not both")
	}
	if isTooDeep(payload) {
		return ErrTooDeep
	}
	f.value.SetBytes(slices.Clone(payload))
	return nil
}

func (f Field) setPayloadFromText(value []byte) error {
	var text string
	if err := strict.Unmarshal(value, &text); err != nil {
		return errors.New("it must be a string that holds JSON")
	}
	payload := []byte(strings.Trim(text, jsonSpace))
	if !json.Valid(payload) {
		return fmt.Errorf("not one JSON value (%s)", describeSyntaxError(payload))
	}
	return f.setPayload(payload)
}
