package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

// maxRecordBytes has room for the largest payload with every character escaped, and the other fields.
const maxRecordBytes = 3 * wire.MaxQueuePayloadBytes

func (a *app) queueImportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "import FILE",
		Short: "Store the messages of an export",
		Long: `Store the messages that 'busq queue export' wrote, here or in another cluster; - is
standard input. No binding copies them. The whole file is checked first, so a bad
one is refused with nothing imported. If it stops part way, it names the
--from-line that finishes it.`,
		Example: `  busq queue import jobs.jsonl
  busq queue export 'jobs.>' | busq queue import - --project staging`,
		Args: between(1, 1),
	}
	load := upload[wire.Draft]{verb: "Imported"}
	positiveFlag(command.Flags(), &load.fromLine, "from-line", 0, "start at this line, to finish an import that was cut short")
	command.Flags().StringVar(&load.key, "key", "", "a repeat with the same `KEY` within 10 minutes stores nothing twice")
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
		input, err := openRereadable(arguments[0])
		if err != nil {
			return err
		}
		defer input.file.Close()
		if err := checkImport(ctx, c, input); err != nil {
			return fmt.Errorf("%w\nNothing was imported", err)
		}
		load.send = func(ctx context.Context, drafts []wire.Draft, key string) error {
			_, err := c.Import(ctx, drafts, key)
			return err
		}
		err = load.run(ctx, func(add func(line, size int, draft wire.Draft) error) error {
			return input.pass("importing", func(text io.Reader) error { return eachRecord(text, add) })
		})
		if err != nil {
			return err
		}
		return a.done(map[string]int{"imported": load.sent}, "Imported %s.", count(load.sent, "message"))
	})
	return command
}

func checkImport(ctx context.Context, c *client.Client, input *rereadable) error {
	token, err := c.WhoAmI(ctx)
	if err != nil {
		return err
	}
	limits, err := readLimits(ctx, c)
	if err != nil {
		return err
	}
	return input.pass("checking", func(text io.Reader) error {
		return eachRecord(text, func(line, _ int, draft wire.Draft) error {
			size, err := checkDraft(&draft)
			if err != nil {
				return usage("line %d: %v", line, err)
			}
			if err := maySend(token, draft.Subject); err != nil {
				return fail(wire.CodeForbidden, "line %d: %v", line, err)
			}
			if err := limits.checkImport(draft.Subject, size); err != nil {
				return fmt.Errorf("line %d: %w", line, err)
			}
			return nil
		})
	})
}

// eachRecord calls visit with the message on each line that is not blank, and that line's number and size.
func eachRecord(input io.Reader, visit func(line, size int, draft wire.Draft) error) error {
	scanner := lineScanner(input, maxRecordBytes)
	var draft wire.Draft
	known, decoder := recordFields(&draft, new(string)), new(jsontext.Decoder)
	line := 1
	for ; scanner.Scan(); line++ {
		text := bytes.Trim(bytes.TrimPrefix(scanner.Bytes(), byteOrderMark), jsonSpace)
		if len(text) == 0 {
			continue
		}
		draft = wire.Draft{}
		if err := readRecord(text, known, decoder); err != nil {
			return usage("line %d: %v", line, err)
		}
		if err := visit(line, len(text), draft); err != nil {
			return err
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return fail(wire.CodeTooLarge, "line %d: a line is at most %d MiB", line, maxRecordBytes>>20)
	}
	return scanner.Err()
}

func readRecord(text []byte, known fields, decoder *jsontext.Decoder) error {
	const want = "each line is one object, as 'busq queue export' writes it"
	switch {
	case !utf8.Valid(text):
		return errors.New("not UTF-8; save the file as UTF-8")
	case !jsontext.Value(text).IsValid(anyNames):
		return fmt.Errorf("not one JSON value (%s); %s", syntaxFault(text), want)
	case text[0] != '{':
		return errors.New(want + "; for a file of payloads, use 'busq push --file'")
	}
	// The text is valid, so reading it cannot fail.
	decoder.Reset(bytes.NewBuffer(text), anyNames)
	_, _ = decoder.ReadToken()
	for seen := make([]string, 0, len(known)); decoder.PeekKind() == '"'; {
		name, _ := decoder.ReadToken()
		f, err := known.find(name.String(), &seen)
		if err != nil {
			return err
		}
		value, _ := decoder.ReadValue()
		if err := f.set(value); err != nil {
			return err
		}
	}
	return nil
}
