package rules

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/payload"
)

// A converter turns YAML values into JSON. It follows aliases and merge keys, and bounds what they expand to.
type converter struct {
	// expandedBytes counts the text of every node that has been visited, once for each visit.
	expandedBytes int
}

// A pair is one entry of a mapping. Neither node is an alias.
type pair struct{ name, value *yaml.Node }

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

func isMergeKey(node *yaml.Node) bool { return node.ShortTag() == "!!merge" }

// visit counts a node against the limit on expansion.
func (c *converter) visit(node *yaml.Node) error {
	c.expandedBytes += len(node.Value) + 1
	if c.expandedBytes > maxFileBytes {
		return errorAt(node, "the file's aliases expand to more than %d MiB", maxFileBytes>>20)
	}
	return nil
}

// pairs returns a mapping's entries, with each merge key (<<) replaced by the entries that it brings in. The mapping's
// own entries override those, and an earlier merged mapping overrides a later one.
func (c *converter) pairs(mapping *yaml.Node, depth int) ([]pair, error) {
	if depth > wire.MaxPayloadDepth {
		return nil, errorAt(mapping, "a mapping merges itself, or its merges go more than %d deep", wire.MaxPayloadDepth)
	}
	var own []pair
	for nodes := range slices.Chunk(mapping.Content, 2) {
		p := pair{name: resolved(nodes[0]), value: resolved(nodes[1])}
		if p.name.Kind != yaml.ScalarNode || isNull(p.name) {
			return nil, errorAt(nodes[0], "a name must be plain text; quote it")
		}
		own = append(own, p)
	}
	if !slices.ContainsFunc(own, func(p pair) bool { return isMergeKey(p.name) }) {
		return own, nil
	}
	taken := map[string]bool{}
	for _, p := range own {
		if !isMergeKey(p.name) {
			taken[p.name.Value] = true
		}
	}
	var all []pair
	for _, p := range own {
		if !isMergeKey(p.name) {
			all = append(all, p)
			continue
		}
		merged, err := c.mergedPairs(p, taken, depth)
		if err != nil {
			return nil, err
		}
		all = append(all, merged...)
	}
	return all, nil
}

// mergedPairs returns the entries that a merge key brings in under names that are not yet taken, and takes those names.
func (c *converter) mergedPairs(merge pair, taken map[string]bool, depth int) (merged []pair, err error) {
	sources := []*yaml.Node{merge.value}
	if merge.value.Kind == yaml.SequenceNode {
		sources = merge.value.Content
	}
	for _, source := range sources {
		if resolved(source).Kind != yaml.MappingNode {
			return nil, errorAt(merge.name, "<< takes a mapping or a list of them, as in '<<: *defaults'; for a name, quote it")
		}
		if err := c.visit(merge.name); err != nil {
			return nil, err
		}
		pairs, err := c.pairs(resolved(source), depth+1)
		if err != nil {
			return nil, err
		}
		for _, p := range pairs {
			if err := c.visit(p.name); err != nil {
				return nil, err
			}
			if !taken[p.name.Value] {
				taken[p.name.Value] = true
				merged = append(merged, p)
			}
		}
	}
	return merged, nil
}

// appendJSON appends a value as compact JSON. With asText, a scalar such as 007 or true becomes a string of that text.
func (c *converter) appendJSON(text []byte, node *yaml.Node, asText bool, depth int) ([]byte, error) {
	node = resolved(node)
	if err := c.visit(node); err != nil {
		return nil, err
	}
	switch {
	case node.Kind == yaml.ScalarNode:
		return appendScalar(text, node, asText)
	case depth == wire.MaxPayloadDepth:
		return nil, errorAt(node, "%v", payload.ErrTooDeep)
	case node.Kind == yaml.MappingNode:
		return c.appendObject(text, node, asText, depth)
	}
	text = append(text, '[')
	for i, item := range node.Content {
		if i > 0 {
			text = append(text, ',')
		}
		var err error
		text, err = c.appendJSON(text, item, asText, depth+1)
		if err != nil {
			return nil, err
		}
	}
	return append(text, ']'), nil
}

func (c *converter) appendObject(text []byte, node *yaml.Node, asText bool, depth int) ([]byte, error) {
	pairs, err := c.pairs(node, 0)
	if err != nil {
		return nil, err
	}
	text = append(text, '{')
	for i, p := range pairs {
		if i > 0 {
			text = append(text, ',')
		}
		text, err = c.appendJSON(text, p.name, true, depth+1)
		if err != nil {
			return nil, err
		}
		text, err = c.appendJSON(append(text, ':'), p.value, asText, depth+1)
		if err != nil {
			return nil, err
		}
	}
	return append(text, '}'), nil
}

func appendScalar(text []byte, node *yaml.Node, asText bool) ([]byte, error) {
	switch tag := node.ShortTag(); {
	case isNull(node):
		return append(text, "null"...), nil
	case node.Style&yaml.TaggedStyle != 0 && tag != "!!str":
		return nil, errorAt(node, "the tag %s has no meaning here", tag)
	case asText:
	case node.Style == 0 && jsontext.Value(node.Value).IsValid():
		return append(text, node.Value...), nil
	case tag == "!!bool":
		return append(text, strings.ToLower(node.Value)...), nil
	case tag == "!!int", tag == "!!float":
		return nil, errorAt(node, "%.60s could be a number or text; write it in plain decimal, or quote it", node.Value)
	}
	text, _ = jsontext.AppendQuote(text, node.Value) // It fails only on what is not UTF-8, which the parsers have refused.
	return text, nil
}
