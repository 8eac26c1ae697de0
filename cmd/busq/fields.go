package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	strict "github.com/go-json-experiment/json"

	"github.com/busq/busq/api/wire"
)

// A field is one name that a file may hold, for apply or import. One table of them reads an entry, checks it, writes
// it and compares it.
type field struct {
	name string
	// target points to the value, or is the fields of a nested entry.
	target any
	// check, if set, judges a value that has just been read.
	check func() error
}

type fields []field

// find returns the field of a name that has not been seen before, and adds it to those that have.
func (all fields) find(name string, seen *[]string) (field, error) {
	if slices.Contains(*seen, name) {
		return field{}, fmt.Errorf("%s is given twice", name)
	}
	*seen = append(*seen, name)
	if i := slices.IndexFunc(all, func(f field) bool { return f.name == name }); i >= 0 {
		return all[i], nil
	}
	var names []string
	for _, f := range all {
		names = append(names, f.name)
	}
	return field{}, fmt.Errorf("unknown field %.60q; the fields are %s", name, strings.Join(names, ", "))
}

// set reads the field's value from JSON, which it copies. Null leaves it unset, unless it is a payload.
func (f field) set(value []byte) error {
	if _, isPayload := f.target.(*payloadValue); !isPayload && string(value) == "null" {
		return nil
	}
	err := strict.Unmarshal(value, f.target, anyNames)
	if wanted := f.wants(); err != nil && wanted != "" {
		err = fmt.Errorf("%s is not %s", shorten(string(value)), wanted)
	} else if fault, ok := errors.AsType[*strict.SemanticError](err); ok && fault.Err != nil {
		err = fault.Err
	}
	if err == nil && f.check != nil {
		err = f.check()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	return nil
}

// wants words the kind of value that the field holds. It is empty for the types that word their own errors.
func (f field) wants() string {
	switch f.target.(type) {
	case *string, *wire.IfWaiting, *wire.WhenFull:
		return "text"
	case *bool, **bool:
		return "true or false"
	case *int, **int, **int64:
		return "a whole number"
	case *[]string:
		return "a list of patterns"
	case *map[string]string:
		return "a set of names, each with a text"
	case *wire.Time:
		return "a time with an offset, like 2026-01-31T08:00:00Z"
	case **wire.Rate:
		return "a rate above zero, like 10/1s"
	}
	return ""
}

func (f field) holdsText() bool {
	switch f.target.(type) {
	case *string, *[]string, *map[string]string, *payloadText:
		return true
	}
	return false
}

// get returns the value as JSON, or nil if it is not set. A payload is given byte for byte, under its first name.
func (f field) get() []byte {
	switch target := f.target.(type) {
	case *payloadValue:
		return *target
	case *payloadText:
		return nil
	}
	if value := reflect.ValueOf(f.target).Elem(); value.IsZero() || value.Kind() == reflect.Map && value.Len() == 0 {
		return nil
	}
	return encode(f.target)
}

func (f field) take(from field) {
	reflect.ValueOf(f.target).Elem().Set(reflect.ValueOf(from.target).Elem())
}

// A payload is written as itself or, where the file's format would respell it, as a string that holds its JSON.
type (
	payloadValue json.RawMessage
	payloadText  json.RawMessage
)

const payloadTextName = "payload_json"

func (p *payloadValue) UnmarshalJSON(value []byte) error {
	if *p != nil {
		return errors.New("give payload or " + payloadTextName + ", not both")
	}
	if tooDeep(value) {
		return errTooDeep
	}
	*p = slices.Clone(value)
	return nil
}

func (p *payloadText) UnmarshalJSON(value []byte) error {
	var text string
	if err := strict.Unmarshal(value, &text); err != nil {
		return errors.New("it must be a string that holds JSON")
	}
	payload := []byte(strings.Trim(text, jsonSpace))
	if !json.Valid(payload) {
		return fmt.Errorf("not one JSON value (%s)", syntaxFault(payload))
	}
	return (*payloadValue)(p).UnmarshalJSON(payload)
}

// inRange checks a number or a duration, which is read through two pointers where it may be unset.
func inRange[N int | int64 | wire.Duration](value **N, least, most N) func() error {
	return func() error {
		if n := **value; n < least || n > most {
			return fmt.Errorf("%v is not from %v to %v", n, least, most)
		}
		return nil
	}
}

func oneOf[Word ~string](value *Word, choices []Word) func() error {
	return func() error {
		if !slices.Contains(choices, *value) {
			return fmt.Errorf("%.60q is not one of %v", *value, choices)
		}
		return nil
	}
}

func aboveZero(value **wire.Duration) func() error {
	return func() error {
		if **value <= 0 {
			return errors.New("it must be more than 0, or never")
		}
		return nil
	}
}
