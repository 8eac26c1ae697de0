package wire

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A DraftField describes one field of Draft, for code that reads or writes drafts without naming their fields.
type DraftField struct {
	// Name is the field's name in JSON and in a query.
	Name string
	// Required means that a draft in JSON must have the field.
	Required bool
	// Option means that a single push takes the field in its query.
	Option bool
	// ImportOnly means that only an import takes the field.
	ImportOnly bool

	index []int
}

var draftFields = describeDraft()

// DraftFields lists the fields of Draft, in order.
func DraftFields() []DraftField { return slices.Clone(draftFields) }

func describeDraft() []DraftField {
	var fields []DraftField
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Draft]()) {
		if field.Anonymous {
			continue // the fields of an embedded struct follow it
		}
		name, _, optional := strings.Cut(field.Tag.Get("json"), ",")
		in := field.Tag.Get("in")
		fields = append(fields, DraftField{
			Name: name, Required: !optional, Option: in == "", ImportOnly: in == "import", index: field.Index,
		})
	}
	return fields
}

// In returns a pointer to the field in a draft.
func (f *DraftField) In(d *Draft) any {
	return reflect.ValueOf(d).Elem().FieldByIndex(f.index).Addr().Interface()
}

// Set parses the field from its text in a query, or from a JSON value without its quotes. The error is a
// *FieldError. Set does not take the payload, the meta or the progress, which are not scalars.
// It reads a parent as an id.
func (f *DraftField) Set(d *Draft, text string) error {
	var err error
	switch target := f.In(d).(type) {
	case *string:
		*target = text
	case *IfWaiting:
		*target = IfWaiting(text)
	case *int:
		*target, err = parseWhole(text)
	case **int:
		*target = new(int)
		**target, err = parseWhole(text)
	case **Parent:
		*target = &Parent{ID: text}
	case *bool:
		*target = text == "true"
		if text != "true" && text != "false" {
			return invalidField(f.Name, "%.40q is not true or false", text)
		}
	case *Duration:
		err = target.Set(text)
	case **Duration:
		*target = new(Duration)
		err = (*target).Set(text)
	case *Time:
		*target, err = ParseTime(text)
	default:
		panic(fmt.Sprintf("wire: the field %s, of type %T, cannot be set from text", f.Name, target))
	}
	if err != nil {
		return invalidField(f.Name, "%v", err)
	}
	if text == "" && f.Option {
		return invalidField(f.Name, "it is empty; give a value, or leave it out")
	}
	return nil
}

func parseWhole(text string) (int, error) {
	number, err := strconv.Atoi(text)
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a whole number", text)
	}
	return number, nil
}

// optionText returns a scalar field as Set reads it, and says whether JSON puts it in quotes.
func optionText(value reflect.Value) (text string, quoted bool) {
	switch value := value.Addr().Interface().(type) {
	case *string:
		return *value, true
	case *IfWaiting:
		return string(*value), true
	case *int:
		return strconv.Itoa(*value), false
	case **int:
		return strconv.Itoa(**value), false
	case **Parent:
		return (*value).String(), (*value).ID != ""
	case *bool:
		return strconv.FormatBool(*value), false
	case *Duration:
		return value.String(), true
	case **Duration:
		return (*value).String(), true
	case *Time:
		return value.String(), true
	default:
		panic(fmt.Sprintf("wire: a field of type %T has no text", value))
	}
}

// Query returns the draft's options as the query of a single push.
func (d *Draft) Query() string {
	var pairs []string
	draft := reflect.ValueOf(d).Elem()
	for i := range draftFields {
		field := &draftFields[i]
		if value := draft.FieldByIndex(field.index); field.Option && !value.IsZero() {
			text, _ := optionText(value)
			pairs = append(pairs, field.Name+"="+url.QueryEscape(text))
		}
	}
	return strings.Join(pairs, "&")
}

// AppendJSON appends the draft as a JSON object. Unlike a JSON encoder, it keeps the payload byte for byte, so the
// caller must know that the payload is valid JSON. A nil payload is null.
func (d *Draft) AppendJSON(dst []byte) []byte {
	draft := reflect.ValueOf(d).Elem()
	separator := byte('{')
	for i := range draftFields {
		field := &draftFields[i]
		value := draft.FieldByIndex(field.index)
		if !field.Required && value.IsZero() {
			continue
		}
		dst = append(dst, separator, '"')
		dst = append(dst, field.Name...)
		dst = append(dst, '"', ':')
		dst = appendValue(dst, value)
		separator = ','
	}
	return append(dst, '}')
}

func appendValue(dst []byte, value reflect.Value) []byte {
	switch value := value.Addr().Interface().(type) {
	case *json.RawMessage:
		if *value == nil {
			return append(dst, "null"...)
		}
		return append(dst, *value...)
	case *map[string]string:
		return AppendMeta(dst, *value)
	}
	text, quoted := optionText(value)
	if quoted {
		return appendQuoted(dst, text)
	}
	return append(dst, text...)
}

// AppendMeta appends meta as a JSON object. It sorts the names, so that a repeated push has the same bytes.
func AppendMeta(dst []byte, meta map[string]string) []byte {
	dst = append(dst, '{')
	for i, name := range slices.Sorted(maps.Keys(meta)) {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendQuoted(dst, name)
		dst = append(dst, ':')
		dst = appendQuoted(dst, meta[name])
	}
	return append(dst, '}')
}

func appendQuoted(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // the only error says that invalid UTF-8 was replaced
	return dst
}
