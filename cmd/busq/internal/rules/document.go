package rules

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"

	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/payload"
)

var (
	// startsAsJSON matches an object whose first name is in double quotes, or that starts with a comment of JavaScript's.
	startsAsJSON = regexp.MustCompile(`\A\s*(\{\s*"|(\{\s*)?/[/*])`)
	// indentedWithTab matches a line with a tab before its first word.
	indentedWithTab = regexp.MustCompile(`\A[ -]*\t`)
	// endsWithComma and commaThenEnd match the two sides of a comma that no item follows.
	endsWithComma = regexp.MustCompile(`,\s*\z`)
	commaThenEnd  = regexp.MustCompile(`\A,\s*[}\]]`)
	// needsQuotes matches the library's errors for a pattern or a cron line that it took for YAML's own syntax.
	needsQuotes = regexp.MustCompile(`alias|anchor|block scalar|start any token`)
)

// parseDocument returns the tree of a YAML or JSON file.
func parseDocument(text []byte, path string) (*yaml.Node, error) {
	text, _ = io.ReadAll(payload.Decode(bytes.NewReader(text))) // What cannot be decoded is replaced, so it never fails.
	if !isJSON(text, path) {
		return parseYAML(text)
	}
	// JSON is not left to the YAML library. That would take a mistake such as NaN or a // comment for part of a string,
	// and it refuses JSON's escapes of emoji.
	if !jsontext.Value(text).IsValid(payload.AllowRepeatedNames) {
		return nil, jsonError(text)
	}
	lines := &lineCounter{text: text}
	return valueNode(jsontext.NewDecoder(bytes.NewReader(text), payload.AllowRepeatedNames), lines.lineAt), nil
}

// isJSON reports whether a file is meant as JSON. Its name is not enough, since 'busq apply --export > rules.json'
// writes YAML.
func isJSON(text []byte, path string) bool {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".yaml", ".yml":
		return jsontext.Value(text).IsValid(payload.AllowRepeatedNames)
	case ".json":
		if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
			return true
		}
	}
	return startsAsJSON.Match(text)
}

func jsonError(text []byte) error {
	cause, offset := payload.SyntaxError(text)
	line := (&lineCounter{text: text}).lineAt(offset)
	rest := string(text[offset:])
	switch {
	case !utf8.Valid(text):
		return failure.Usage("line %d: not UTF-8 text; save the file as UTF-8", line)
	case strings.HasPrefix(rest, "//"), strings.HasPrefix(rest, "/*"), strings.HasPrefix(rest, "#"):
		cause = "JSON has no comments; remove it, or write the file in YAML"
	case endsWithComma.Match(text[:offset]) && strings.IndexAny(rest, "}]") == 0, commaThenEnd.MatchString(rest):
		cause = "JSON allows no comma after the last item; remove it"
	case strings.HasPrefix(rest, "NaN"), strings.HasPrefix(rest, "Infinity"):
		cause = "JSON has no NaN or Infinity; write a number, null or a string"
	}
	return failure.Usage("line %d: not JSON: %s", line, cause)
}

func parseYAML(text []byte) (*yaml.Node, error) {
	var documents []yaml.Node
	err := yaml.Load(text, &documents, yaml.WithAllDocuments())
	switch {
	case err != nil:
		return nil, yamlError(text, err)
	case len(documents) == 0 || isNull(documents[0].Content[0]):
		// An empty file may be what a failed export left, and with --prune it would delete every rule.
		return nil, failure.Usage("the file is empty; for no rules at all, write {}")
	case len(documents) > 1:
		return nil, errorAt(&documents[1], "a second document begins; keep all the rules in one")
	}
	return documents[0].Content[0], nil
}

func yamlError(text []byte, err error) error {
	fault, known := errors.AsType[*yaml.LoadError](err)
	if !known {
		return failure.Usage("not YAML: %v", err)
	}
	if fault.Stage == yaml.ReaderStage {
		line := (&lineCounter{text: text}).lineAt(int64(min(fault.Mark.Index, len(text))))
		return failure.Usage("line %d: not UTF-8 text: %s", line, fault.Message)
	}
	line := fault.Mark.Line
	lines := strings.Split(string(text), "\n")
	at := min(max(line, 1), len(lines)) - 1
	// A name that a no-break space follows is read as text, and the error comes only with the next name.
	for i := max(at-1, 0); i <= at; i++ {
		if strings.Contains(lines[i], ":\u00a0") || strings.HasPrefix(strings.TrimLeft(lines[i], " -"), "\u00a0") {
			return failure.Usage("line %d: not YAML: the line has a no-break space (U+00A0); retype it as a plain space", i+1)
		}
	}
	switch {
	case indentedWithTab.MatchString(lines[at]):
		return failure.Usage("line %d: not YAML: the line is indented with a tab; YAML allows only spaces there", line)
	case strings.HasPrefix(lines[at], "```"):
		return failure.Usage("line %d: not YAML: remove the lines of backquotes that Markdown puts around code", line)
	case needsQuotes.MatchString(err.Error()):
		return failure.Usage("line %d: not YAML: %s; a value that starts with *, > or @ needs quotes", line, fault.Message)
	}
	return failure.Usage("line %d: not YAML: %s", line, fault.Message)
}

// A lineCounter converts offsets in a text, which must be given in rising order, into line numbers.
type lineCounter struct {
	text       []byte
	counted    int64
	lineBreaks int
}

func (c *lineCounter) lineAt(offset int64) int {
	c.lineBreaks += bytes.Count(c.text[c.counted:offset], []byte("\n"))
	c.counted = offset
	return c.lineBreaks + 1
}

// valueNode converts the next value of valid JSON into a node. It calls lineAt with rising offsets.
func valueNode(decoder *jsontext.Decoder, lineAt func(offset int64) int) *yaml.Node {
	token, _ := decoder.ReadToken()
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: token.String()}
	switch token.Kind() {
	case '"':
		node = textNode(node.Value)
	case 'n':
		node.Tag = "!!null"
	case '{':
		node = &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
	case '[':
		node = &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	}
	node.Line = lineAt(decoder.InputOffset())
	if node.Kind == yaml.ScalarNode {
		return node
	}
	for decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		node.Content = append(node.Content, valueNode(decoder, lineAt))
	}
	_, _ = decoder.ReadToken()
	return node
}
