package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/payload"
)

// contentFlags are the flags that say what a message carries.
type contentFlags struct {
	isText, isBinary bool
	meta             metaFlag
	// path, if set, is the file to read in place of standard input.
	path string
}

func addContentFlags(command *cobra.Command) *contentFlags {
	c := &contentFlags{meta: metaFlag{}}
	command.Flags().BoolVar(&c.isText, "text", false, "the input is plain text, to be sent as a JSON string")
	command.Flags().Var(c.meta, "meta", "a `NAME=VALUE` that travels with the message; may be repeated")
	return c
}

// addQueueContentFlags also adds --binary, since a queue takes bytes and the bus does not.
func addQueueContentFlags(command *cobra.Command) *contentFlags {
	c := addContentFlags(command)
	command.Flags().BoolVar(&c.isBinary, "binary", false, "the input is bytes, to be stored as they are")
	command.MarkFlagsMutuallyExclusive("text", "binary")
	return c
}

// payload returns the payload in the first argument, or on standard input if there is none or it is "-". The result is
// a jsontext.Value, or with --binary a client.Bytes.
func (c *contentFlags) payload(arguments []string, limit int) (any, error) {
	input, err := c.read(arguments)
	switch {
	case err != nil:
		return nil, err
	case len(input) > payload.MaxInputBytes, c.isBinary && len(input) > limit:
		return nil, payload.TooLarge(limit)
	case c.isBinary:
		return client.Bytes(input), nil
	}
	value, err := payload.Parse(input, c.isText, limit)
	if err != nil {
		return nil, fmt.Errorf("payload: %w", err)
	}
	return value, nil
}

func (c *contentFlags) read(arguments []string) ([]byte, error) {
	switch {
	case len(arguments) > 0 && arguments[0] != "-":
		return []byte(arguments[0]), nil
	case c.path == "" && len(arguments) == 0 && isTerminal(os.Stdin):
		return nil, failure.Usage("the payload is missing: give it as an argument, or on standard input")
	case c.isBinary:
		return payload.ReadFile(cmp.Or(c.path, "-"), payload.MaxInputBytes)
	}
	input, err := io.ReadAll(io.LimitReader(payload.Decode(os.Stdin), payload.MaxInputBytes+1))
	if len(input) > payload.MaxInputBytes {
		return input, err
	}
	return payload.TrimLineEnd(input), err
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
