package sqs

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// A parameter is a node in the tree that the dotted names of a Query request make: Tag.1.Key is three levels down.
type parameter struct {
	// name is the whole dotted name.
	name, value string
	children    map[string]*parameter
}

// parseForms reads URL-encoded forms into one tree.
func parseForms(forms ...string) (*parameter, error) {
	root := new(parameter)
	count := 0
	for _, form := range forms {
		for pair := range strings.SplitSeq(form, "&") {
			count++
			if count > maxParameters {
				return nil, malformedQuery.fault("a request has at most %d parameters", maxParameters)
			}
			rawName, rawValue, _ := strings.Cut(pair, "=")
			name, nameErr := url.QueryUnescape(rawName)
			value, valueErr := url.QueryUnescape(rawValue)
			if nameErr != nil || valueErr != nil {
				return nil, malformedQuery.fault("the parameter %.80q is not percent-encoded", rawName)
			}
			if strings.Count(name, ".") >= maxDepth {
				return nil, malformedQuery.fault("the name of a parameter has at most %d parts", maxDepth)
			}
			root.add(name).value = value
		}
	}
	return root, nil
}

// add returns the node for a dotted name, and creates it and its parents if they are missing.
func (p *parameter) add(name string) *parameter {
	end := -1
	for part := range strings.SplitSeq(name, ".") {
		end += 1 + len(part)
		if p.children == nil {
			p.children = map[string]*parameter{}
		}
		if p.children[part] == nil {
			p.children[part] = &parameter{name: name[:end]}
		}
		p = p.children[part]
	}
	return p
}

func (p *parameter) child(name string) *parameter { return p.children[name] }

// items returns the members of a list or a map, in the order of their numbers. A sole member may have no number.
func (p *parameter) items() (items []*parameter) {
	byNumber := func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }
	for _, number := range slices.SortedFunc(maps.Keys(p.children), byNumber) {
		if isDigits(number) {
			items = append(items, p.children[number])
		}
	}
	if items == nil && (p.value != "" || p.children != nil) {
		return []*parameter{p}
	}
	return items
}

// decode fills an action's input. Each field is read from the parameter that its xml tag names, or else its Go name.
func (p *parameter) decode(input any) error { return p.fill(reflect.ValueOf(input).Elem()) }

func (p *parameter) fill(target reflect.Value) error {
	if p == nil {
		return nil
	}
	switch into := target.Addr().Interface().(type) {
	case *string:
		*into = p.value
	case **string:
		*into = &p.value
	case **int:
		number, err := strconv.Atoi(p.value)
		if err != nil {
			return invalidParameter.fault("Value %.40q for parameter %.200s is invalid. Reason: Must be an integer.",
				p.value, p.name)
		}
		*into = &number
	case *blob:
		decoded, err := base64.StdEncoding.DecodeString(p.value)
		if err != nil {
			return invalidParameter.fault("The value for parameter %.200s is invalid. Reason: Must be base64.", p.name)
		}
		*into = decoded
	default:
		return p.fillComposite(target)
	}
	return nil
}

func (p *parameter) fillComposite(target reflect.Value) (err error) {
	switch kind := target.Type(); kind.Kind() {
	case reflect.Slice:
		for _, item := range p.items() {
			member := reflect.New(kind.Elem()).Elem()
			err = cmp.Or(err, item.fill(member))
			target.Set(reflect.Append(target, member))
		}
	case reflect.Map:
		target.Set(reflect.MakeMap(kind))
		for _, item := range p.items() {
			key := cmp.Or(item.child("Name"), item.child("Key"))
			if key == nil {
				return missing(item.name[:min(len(item.name), 200)] + ".Name")
			}
			value := reflect.New(kind.Elem()).Elem()
			err = cmp.Or(err, item.child("Value").fill(value))
			target.SetMapIndex(reflect.ValueOf(key.value), value)
		}
	default:
		for _, field := range reflect.VisibleFields(kind) {
			if name, _, _ := strings.Cut(field.Tag.Get("xml"), ","); !field.Anonymous {
				err = cmp.Or(err, p.child(cmp.Or(name, field.Name)).fill(target.FieldByIndex(field.Index)))
			}
		}
	}
	return err
}
