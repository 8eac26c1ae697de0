package rules

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"

	"github.com/busq/busq/cmd/busq/internal/payload"
)

// format writes rules as a file that parse reads.
func format(rules ruleSet, asJSON bool) ([]byte, error) {
	root := &yaml.Node{Kind: yaml.MappingNode}
	for _, kind := range kinds {
		// An empty section tells --prune nothing about a kind that it leaves alone.
		if len(rules[kind]) == 0 && kind.delete == nil {
			continue
		}
		section := &yaml.Node{Kind: yaml.SequenceNode}
		for _, r := range rules[kind] {
			section.Content = append(section.Content, entryNode(payload.FieldsOf(r)))
		}
		root.Content = append(root.Content, textNode(kind.section), section)
	}
	if asJSON {
		text, err := new(converter).appendJSON(nil, root, false, 0)
		return append(text, '\n'), err
	}
	return dump(root)
}

func dump(node *yaml.Node) ([]byte, error) {
	return yaml.Dump(node, yaml.WithLineWidth(-1), yaml.WithCompactSeqIndent(false))
}

// entryNode returns a mapping of the fields that are set.
func entryNode(fields payload.Fields) *yaml.Node {
	entry := &yaml.Node{Kind: yaml.MappingNode}
	for _, field := range fields {
		if nested := field.Nested(); nested != nil {
			entry.Content = append(entry.Content, textNode(field.Name), entryNode(nested))
			continue
		}
		value := field.Get()
		if value == nil {
			continue
		}
		name := field.Name
		node := valueNode(jsontext.NewDecoder(bytes.NewReader(value), payload.AllowRepeatedNames), func(int64) int { return 0 })
		if field.IsPayload() && !readsBackAs(node, value) {
			name = payload.TextField
			node = textNode(string(value))
		}
		entry.Content = append(entry.Content, textNode(name), node)
	}
	return entry
}

// readsBackAs reports whether a node that is written as YAML would be read back as exactly the given JSON.
func readsBackAs(node *yaml.Node, want []byte) bool {
	var document yaml.Node
	text, err := dump(node)
	if err != nil || yaml.Load(text, &document) != nil {
		return false
	}
	text, err = new(converter).appendJSON(nil, document.Content[0], false, 0)
	return err == nil && bytes.Equal(text, want)
}

// textNode returns the node of a string. It escapes line breaks, so that an editor which changes the file's line ends
// does not change the string.
func textNode(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if strings.ContainsAny(text, "\r\n") {
		node.Style = yaml.DoubleQuotedStyle
	} else if jsontext.Value(text).IsValid(payload.AllowRepeatedNames) {
		node.Style = yaml.SingleQuotedStyle
	}
	return node
}
