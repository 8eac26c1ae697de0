package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

const (
	// maxInputBytes bounds what is read for one payload, and leaves room for white space around it.
	maxInputBytes = 2 * wire.MaxQueuePayloadBytes
	jsonSpace     = " \t\r\n"
)

var (
	errTooDeep = fail(wire.CodeInvalidPayload, "a payload is at most %d levels deep; flatten it", wire.MaxPayloadDepth)
	errNotUTF8 = fail(wire.CodeInvalidPayload, "not UTF-8; save it as UTF-8, or push it with --binary")

	// A payload may repeat a name.
	anyNames = jsontext.AllowDuplicateNames(true)
)

func tooLarge(limit int) error {
	return fail(wire.CodeTooLarge, "a payload is at most %d bytes; store large data elsewhere and send a reference", limit)
}

// decoded drops a byte-order mark, and follows one that says UTF-16, which is what Windows PowerShell saves.
func decoded(input io.Reader) io.Reader {
	return transform.NewReader(input, unicode.BOMOverride(transform.Nop))
}

// parsePayload applies the server's rules, so that a whole file can be judged before any of it is sent.
func parsePayload(input []byte, isText bool, limit int) (jsontext.Value, error) {
	if !utf8.Valid(input) {
		return nil, errNotUTF8
	}
	payload := jsontext.Value(bytes.Trim(input, jsonSpace))
	if isText {
		payload, _ = jsontext.AppendQuote(nil, input) // fails only on what is not UTF-8
	}
	switch {
	case len(payload) > limit:
		return nil, tooLarge(limit)
	case len(payload) == 0:
		return nil, fail(wire.CodeInvalidPayload, "it is empty; for no data, write null")
	case !payload.IsValid(anyNames):
		return nil, notJSON(payload)
	case tooDeep(payload):
		return nil, errTooDeep
	}
	return payload, nil
}

func notJSON(payload []byte) error {
	return fail(wire.CodeInvalidPayload, "not one JSON value (%s); for plain text, add --text", syntaxFault(payload))
}

const endsTooSoon = "it ends too soon"

func syntaxFault(payload []byte) string {
	err := json.Unmarshal(payload, new(jsontext.Value), anyNames)
	if fault, ok := errors.AsType[*jsontext.SyntacticError](err); ok && !errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Sprintf("%v, at byte %d", fault.Err, fault.ByteOffset+1)
	}
	return endsTooSoon
}

func tooDeep(payload []byte) bool {
	if bytes.Count(payload, []byte("["))+bytes.Count(payload, []byte("{")) <= wire.MaxPayloadDepth {
		return false
	}
	for decoder := jsontext.NewDecoder(bytes.NewReader(payload), anyNames); decoder.StackDepth() <= wire.MaxPayloadDepth; {
		if _, err := decoder.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// withoutLineEnd drops the line break with which programs end their output.
func withoutLineEnd(text []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("\n")), []byte("\r"))
}

// A content holds the flags that say what a message carries.
type content struct {
	isText, isBinary bool
	meta             metaFlag
	// path, if set, is the file to read in place of standard input.
	path string
}

func contentFlags(command *cobra.Command) *content {
	c := &content{meta: metaFlag{}}
	command.Flags().BoolVar(&c.isText, "text", false, "the input is plain text, to be sent as a JSON string")
	command.Flags().Var(c.meta, "meta", "a `NAME=VALUE` that travels with the message; may be repeated")
	return c
}

// queueContentFlags are those of a message for a queue, which unlike the bus takes bytes.
func queueContentFlags(command *cobra.Command) *content {
	c := contentFlags(command)
	command.Flags().BoolVar(&c.isBinary, "binary", false, "the input is bytes, to be stored as they are")
	command.MarkFlagsMutuallyExclusive("text", "binary")
	return c
}

// payload returns the argument, or what is on standard input if there is none or it is "-". It is a jsontext.Value,
// or with --binary a client.Bytes.
func (c *content) payload(arguments []string, limit int) (any, error) {
	input, err := c.read(arguments)
	switch {
	case err != nil:
		return nil, err
	case len(input) > maxInputBytes, c.isBinary && len(input) > limit:
		return nil, tooLarge(limit)
	case c.isBinary:
		return client.Bytes(input), nil
	}
	payload, err := parsePayload(input, c.isText, limit)
	if err != nil {
		return nil, fmt.Errorf("payload: %w", err)
	}
	return payload, nil
}

func (c *content) read(arguments []string) ([]byte, error) {
	switch {
	case len(arguments) > 0 && arguments[0] != "-":
		return []byte(arguments[0]), nil
	case c.path == "" && len(arguments) == 0 && isTerminal(os.Stdin):
		return nil, usage("the payload is missing: give it as an argument, or on standard input")
	case c.isBinary:
		return readFile(cmp.Or(c.path, "-"), maxInputBytes)
	}
	input, err := io.ReadAll(io.LimitReader(decoded(os.Stdin), maxInputBytes+1))
	if len(input) > maxInputBytes {
		return input, err
	}
	return withoutLineEnd(input), err
}

// readFile reads a file, or standard input for "-". It stops one byte past the limit.
func readFile(path string, limit int64) (data []byte, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return nil, usage("%v", err)
		}
		defer file.Close()
	}
	if data, err = io.ReadAll(io.LimitReader(file, limit+1)); err != nil {
		return nil, usage("%v", err)
	}
	return data, nil
}

// A metaFlag gathers NAME=VALUE pairs. Unlike pflag's own map, it lets a value hold commas and quotes.
type metaFlag map[string]string

func (m metaFlag) Set(pair string) error {
	name, value, found := strings.Cut(pair, "=")
	if !found || name == "" {
		return errors.New("write it as NAME=VALUE")
	}
	m[name] = value
	return nil
}

func (metaFlag) String() string { return "" }
func (metaFlag) Type() string   { return "pair" }
