package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"

	"github.com/busq/busq/api/wire"
)

// maxRulesBytes bounds a file of rules, and also what its aliases expand to.
const maxRulesBytes = 64 << 20

// wantsQuotes matches the library's errors for a pattern or a cron line that it took for YAML's own syntax.
var wantsQuotes = regexp.MustCompile(`alias|anchor|block scalar|start any token`)

// A rulesFile is a file's rules, and the line on which each begins.
type rulesFile struct {
	rules ruleSet
	lines map[rule]int
	// expanded counts the bytes of JSON that its values have become.
	expanded int
}

func at(node *yaml.Node, format string, values ...any) error {
	return usage("line %d: %s", node.Line, fmt.Sprintf(format, values...))
}

// parseRules reads YAML or JSON. It walks the nodes itself, since a payload must keep the order of
// its names and the digits of its numbers, and every error its line.
func parseRules(text []byte) (*rulesFile, error) {
	if len(text) > maxRulesBytes {
		return nil, fail(wire.CodeTooLarge, "a file of rules is at most %d MiB", maxRulesBytes>>20)
	}
	root, err := parseDocument(text)
	if err != nil {
		return nil, err
	}
	file := &rulesFile{rules: ruleSet{}, lines: map[rule]int{}}
	var sections fields
	for _, kind := range ruleKinds {
		sections = append(sections, field{kind.section, kind, nil})
	}
	return file, file.readEntry(root, sections)
}

func parseDocument(text []byte) (*yaml.Node, error) {
	text, _ = io.ReadAll(decoded(bytes.NewReader(text))) // what cannot be decoded is replaced
	line, counted := 1, int64(0)
	lineAt := func(offset int64) int {
		line, counted = line+bytes.Count(text[counted:offset], []byte("\n")), offset
		return line
	}
	// The YAML library refuses JSON's escapes of emoji, and takes some characters in its strings for line breaks.
	if jsontext.Value(text).IsValid(anyNames) {
		return valueNode(jsontext.NewDecoder(bytes.NewReader(text), anyNames), lineAt), nil
	}
	var documents []yaml.Node
	err := yaml.Load(text, &documents, yaml.WithAllDocuments())
	switch fault, known := errors.AsType[*yaml.LoadError](err); {
	case known && fault.Stage == yaml.ReaderStage:
		return nil, usage("line %d: not UTF-8 text: %s", lineAt(int64(min(fault.Mark.Index, len(text)))), fault.Message)
	case known && wantsQuotes.MatchString(err.Error()):
		return nil, usage("line %d: not YAML: %s; a value that starts with *, > or @ needs quotes", fault.Mark.Line, fault.Message)
	case known:
		return nil, usage("line %d: not YAML: %s", fault.Mark.Line, fault.Message)
	case err != nil:
		return nil, usage("not YAML: %v", err)
	case len(documents) == 0 || isNull(documents[0].Content[0]):
		// It may be what a failed export left, and --prune would delete everything.
		return nil, usage("the file is empty; for no rules at all, write {}")
	case len(documents) > 1:
		return nil, at(&documents[1], "a second document begins; keep all the rules in one")
	}
	return documents[0].Content[0], nil
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

func (file *rulesFile) readEntry(node *yaml.Node, known fields) error {
	if resolved(node).Kind != yaml.MappingNode {
		return at(node, "expected names with values, such as '%s: ...'", known[0].name)
	}
	var seen []string
	for pair := range slices.Chunk(resolved(node).Content, 2) {
		name, value := pair[0], resolved(pair[1])
		f, err := known.find(resolved(name).Value, &seen)
		if err != nil {
			return at(name, "%v", err)
		}
		switch target := f.target.(type) {
		case *ruleKind:
			err = file.readSection(value, target)
		case fields:
			err = file.readEntry(value, target)
		default:
			var text []byte
			if text, err = file.appendJSON(nil, value, f.holdsText(), 0); err == nil {
				if err = f.set(text); err != nil {
					err = at(name, "%v", err)
				}
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (file *rulesFile) readSection(node *yaml.Node, kind *ruleKind) error {
	if node.Kind != yaml.SequenceNode && !isNull(node) {
		return at(node, "%s is a list: start each %s with '- %s: ...'", kind.section, kind.name, kind.make().fields()[0].name)
	}
	named := map[string]int{}
	for _, entry := range node.Content {
		r := kind.make()
		if err := file.readEntry(entry, r.fields()); err != nil {
			return err
		}
		name := nameOf(r)
		if name == "" {
			return at(entry, "the %s has no %s", kind.name, r.fields()[0].name)
		}
		if line, repeated := named[name]; repeated {
			return at(entry, "%s %s is also on line %d", kind.name, name, line)
		}
		if err := r.check(); err != nil {
			return at(entry, "%s %s: %v", kind.name, name, err)
		}
		r.normalize()
		named[name], file.lines[r], file.rules[kind] = entry.Line, entry.Line, append(file.rules[kind], r)
	}
	return nil
}

// appendJSON converts a value. Where only text is wanted, a scalar such as 007 or true is that text.
func (file *rulesFile) appendJSON(text []byte, node *yaml.Node, asText bool, depth int) (_ []byte, err error) {
	node = resolved(node)
	if file.expanded += len(node.Value) + 1; file.expanded > maxRulesBytes {
		return nil, at(node, "the file's aliases expand to more than %d MiB", maxRulesBytes>>20)
	}
	if node.Kind == yaml.ScalarNode {
		return appendScalar(text, node, asText)
	}
	if depth == wire.MaxPayloadDepth {
		return nil, at(node, "%v", errTooDeep)
	}
	brackets := "[]"
	if node.Kind == yaml.MappingNode {
		brackets = "{}"
	}
	text = append(text, brackets[0])
	for i, item := range node.Content {
		isName := brackets == "{}" && i%2 == 0
		if brackets == "{}" && !isName {
			text = append(text, ':')
		} else if i > 0 {
			text = append(text, ',')
		}
		if name := resolved(item); isName && (name.Kind != yaml.ScalarNode || isNull(name) || name.ShortTag() == "!!merge") {
			return nil, at(item, "a name must be plain text; quote it")
		}
		if text, err = file.appendJSON(text, item, asText || isName, depth+1); err != nil {
			return nil, err
		}
	}
	return append(text, brackets[1]), nil
}

func appendScalar(text []byte, node *yaml.Node, asText bool) ([]byte, error) {
	switch tag := node.ShortTag(); {
	case isNull(node):
		return append(text, "null"...), nil
	case node.Style&yaml.TaggedStyle != 0 && tag != "!!str":
		return nil, at(node, "the tag %s has no meaning here", tag)
	case asText:
	case node.Style == 0 && jsontext.Value(node.Value).IsValid():
		return append(text, node.Value...), nil
	case tag == "!!bool":
		return append(text, strings.ToLower(node.Value)...), nil
	case tag == "!!int", tag == "!!float":
		return nil, at(node, "%.60s could be a number or text; write it in plain decimal, or quote it", node.Value)
	}
	return append(text, quote(node.Value)...), nil
}

func quote(text string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, text) // the YAML library has refused what is not UTF-8
	return quoted
}
