package main

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"
)

// formatRules writes what parseRules reads.
func formatRules(rules ruleSet, asJSON bool) ([]byte, error) {
	root := &yaml.Node{Kind: yaml.MappingNode}
	for _, kind := range ruleKinds {
		section := &yaml.Node{Kind: yaml.SequenceNode}
		for _, r := range rules[kind] {
			section.Content = append(section.Content, entryNode(r.fields()))
		}
		root.Content = append(root.Content, textNode(kind.section), section)
	}
	if asJSON {
		text, err := new(rulesFile).appendJSON(nil, root, false, 0)
		return append(text, '\n'), err
	}
	return dump(root)
}

func dump(node *yaml.Node) ([]byte, error) {
	return yaml.Dump(node, yaml.WithLineWidth(-1), yaml.WithCompactSeqIndent(false))
}

func entryNode(all fields) *yaml.Node {
	entry := &yaml.Node{Kind: yaml.MappingNode}
	for _, f := range all {
		if nested, ok := f.target.(fields); ok {
			entry.Content = append(entry.Content, textNode(f.name), entryNode(nested))
		} else if value := f.get(); value != nil {
			name, node := f.name, valueNode(jsontext.NewDecoder(bytes.NewReader(value), anyNames), func(int64) int { return 0 })
			if _, isPayload := f.target.(*payloadValue); isPayload && !survives(node, value) {
				name, node = payloadTextName, textNode(string(value))
			}
			entry.Content = append(entry.Content, textNode(name), node)
		}
	}
	return entry
}

// survives reports whether a payload would be read back from YAML byte for byte.
func survives(node *yaml.Node, payload []byte) bool {
	var document yaml.Node
	text, err := dump(node)
	if err != nil || yaml.Load(text, &document) != nil {
		return false
	}
	text, err = new(rulesFile).appendJSON(nil, document.Content[0], false, 0)
	return err == nil && bytes.Equal(text, payload)
}

// textNode keeps line breaks inside quotes, where an editor that changes a file's line ends leaves them alone.
func textNode(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if strings.ContainsAny(text, "\r\n") {
		node.Style = yaml.DoubleQuotedStyle
	} else if jsontext.Value(text).IsValid(anyNames) {
		node.Style = yaml.SingleQuotedStyle
	}
	return node
}

// valueNode converts the next value of valid JSON. It calls lineAt with growing offsets.
func valueNode(decoder *jsontext.Decoder, lineAt func(offset int64) int) *yaml.Node {
	token, _ := decoder.ReadToken()
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: token.String()}
	switch token.Kind() {
	case '"':
		node = textNode(node.Value)
	case '{':
		node = &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
	case '[':
		node = &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	}
	if node.Line = lineAt(decoder.InputOffset()); node.Kind == yaml.ScalarNode {
		return node
	}
	for decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		node.Content = append(node.Content, valueNode(decoder, lineAt))
	}
	_, _ = decoder.ReadToken()
	return node
}
