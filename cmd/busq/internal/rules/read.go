package rules

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/payload"
)

// maxFileBytes bounds a file of rules, and also what its aliases expand to.
const maxFileBytes = 64 << 20

// A file is the rules that have been read from a file.
type file struct {
	rules ruleSet
	// lines holds the line on which each rule begins.
	lines map[rule]int
	// namesPaused holds the rules for which the file gives the paused field, even as false or null.
	namesPaused map[rule]bool
	values      converter
}

func errorAt(node *yaml.Node, format string, values ...any) error {
	return failure.Usage("line %d: %s", node.Line, fmt.Sprintf(format, values...))
}

// parse reads YAML or JSON. It walks the tree itself, because a payload must keep the order of its names and the digits
// of its numbers, and every error must name its line.
func parse(text []byte, path string) (*file, error) {
	if len(text) > maxFileBytes {
		return nil, failure.New(wire.CodeTooLarge, "a file of rules is at most %d MiB", maxFileBytes>>20)
	}
	root, err := parseDocument(text, path)
	if err != nil {
		return nil, err
	}
	f := &file{rules: ruleSet{}, lines: map[rule]int{}, namesPaused: map[rule]bool{}}
	sections, err := f.distinctPairs(root, policies.section)
	if err != nil {
		return nil, err
	}
	var known []string
	for _, kind := range kinds {
		known = append(known, kind.section)
	}
	for _, section := range sections {
		i := slices.Index(known, section.name.Value)
		if i < 0 {
			return nil, errorAt(section.name, "unknown field %.60q; the fields are %s", section.name.Value,
				strings.Join(known, ", "))
		}
		if err := f.readSection(section.value, kinds[i]); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// distinctPairs returns the pairs of a mapping in which no name may repeat. An error gives exampleName as an example.
func (f *file) distinctPairs(node *yaml.Node, exampleName string) ([]pair, error) {
	if resolved(node).Kind != yaml.MappingNode {
		return nil, errorAt(node, "expected names with values, such as '%s: ...'", exampleName)
	}
	pairs, err := f.values.pairs(resolved(node), 0)
	seen := map[string]bool{}
	for _, p := range pairs {
		if seen[p.name.Value] {
			return nil, errorAt(p.name, "%s is given twice", p.name.Value)
		}
		seen[p.name.Value] = true
	}
	return pairs, err
}

func (f *file) readSection(node *yaml.Node, kind *kind) error {
	if node.Kind != yaml.SequenceNode && !isNull(node) {
		return errorAt(node, "%s is a list: start each %s with '- %s: ...'", kind.section, kind.name, kind.nameField())
	}
	lineOfName := map[string]int{}
	for _, entry := range node.Content {
		r := kind.newRule()
		given, err := f.readFields(entry, payload.FieldsOf(r))
		if err != nil {
			return err
		}
		name := nameOf(r)
		if name == "" {
			return errorAt(entry, "the %s has no %s", kind.name, kind.nameField())
		}
		if line, repeated := lineOfName[name]; repeated {
			return errorAt(entry, "%s %s is also on line %d", kind.name, name, line)
		}
		if err := r.validate(); err != nil {
			return errorAt(entry, "%s %s: %v", kind.name, name, err)
		}
		r.normalize()
		lineOfName[name] = entry.Line
		f.lines[r] = entry.Line
		f.namesPaused[r] = slices.Contains(given, pausedField)
		f.rules[kind] = append(f.rules[kind], r)
	}
	return nil
}

// readFields sets the fields that a mapping gives, and returns their names.
func (f *file) readFields(node *yaml.Node, fields payload.Fields) (given []string, err error) {
	pairs, err := f.distinctPairs(node, fields[0].Name)
	if err != nil {
		return nil, err
	}
	for _, p := range pairs {
		field, err := fields.Named(p.name.Value)
		if err != nil {
			return nil, errorAt(p.name, "%v", err)
		}
		if err := f.readField(p, field); err != nil {
			return nil, err
		}
		given = append(given, field.Name)
	}
	return given, nil
}

func (f *file) readField(p pair, field payload.Field) error {
	if nested := field.Nested(); nested != nil {
		_, err := f.readFields(p.value, nested)
		return err
	}
	text, err := f.values.appendJSON(nil, p.value, field.HoldsText(), 0)
	if err != nil {
		return err
	}
	if err := field.Set(text); err != nil {
		return errorAt(p.name, "%v", err)
	}
	return nil
}
