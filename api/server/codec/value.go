package codec

import (
	"bytes"
	"errors"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
)

var (
	errListTooLong = errors.New("the list is too long")

	strict = json.JoinOptions(json.RejectUnknownMembers(true), json.WithUnmarshalers(json.UnmarshalFromFunc(boundedTexts)))
)

// Value reads a JSON body into a struct whose fields are scalars and lists of strings. A null counts as a field left
// out. A body that contains a message's payload needs Object instead, which keeps the payload's bytes as they were sent.
func Value(body []byte, into any) error {
	if !bytes.HasPrefix(TrimSpace(body), []byte("{")) {
		return problem.Invalid("the body must be a JSON object with %s", fieldsOf(reflect.TypeOf(into).Elem()))
	}
	err := json.Unmarshal(body, into, strict)
	if err == nil {
		return nil
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return problem.Invalid("%s is repeated; give it once", describePlace(syntax.JSONPointer))
		}
		return problem.Invalid("the body is not valid JSON: %s", syntaxError(err))
	}
	wrong, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	switch place := describePlace(wrong.JSONPointer); {
	case errors.Is(err, json.ErrUnknownName):
		return problem.Invalid("%s is an unknown field; the fields are %s", place, fieldsOf(wrong.GoType))
	case errors.Is(err, errListTooLong):
		return problem.New(wire.CodeTooLarge, "%s has more than %d items; send fewer at a time", listOf(place), wire.MaxBatch)
	case wrong.Err != nil && (wrong.GoType == reflect.TypeFor[wire.Duration]() ||
		wrong.GoType == reflect.TypeFor[wire.Rate]() && wrong.JSONKind == '"'):
		return problem.Invalid("%s: %v", place, wrong.Err)
	case wrong.GoType == reflect.TypeFor[wire.Rate]():
		return problem.Invalid(`%s must be a string with a count of at least 1, a slash and a duration, as in "10/1s"`, place)
	default:
		return problem.Invalid("%s must be %s", place, kindNames[wrong.GoType.Kind()])
	}
}

var kindNames = map[reflect.Kind]string{
	reflect.Bool: "true or false", reflect.Int: "a whole number", reflect.Int64: "a whole number",
	reflect.String: "a string", reflect.Slice: "a list",
}

// boundedTexts stops a list at its bound, since a body of empty strings takes ten times its size in memory.
func boundedTexts(decoder *jsontext.Decoder, texts *[]string) error {
	if decoder.PeekKind() != '[' {
		return errors.ErrUnsupported // makes the library decode it as usual
	}
	_, err := decoder.ReadToken()
	*texts = []string{}
	for err == nil && decoder.PeekKind() != ']' {
		if len(*texts) == wire.MaxBatch {
			return errListTooLong
		}
		*texts = append(*texts, "")
		err = json.UnmarshalDecode(decoder, &(*texts)[len(*texts)-1])
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}

// listOf drops the index from the place of an item.
func listOf(place string) string {
	list, _, _ := strings.Cut(place, "[")
	return list
}

func fieldsOf(structure reflect.Type) (names Fields) {
	for field := range structure.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		names = append(names, name)
	}
	return names
}
