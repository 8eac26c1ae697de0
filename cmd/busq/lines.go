package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/wire"
)

const readBufferBytes = 64 << 10

// eachPayload calls visit with the payload on each line that is not blank. An object or an array goes on until it
// closes, as take writes one that was pushed with line breaks. The payload is good only until visit returns.
func eachPayload(input io.Reader, isText bool, visit func(line int, payload jsontext.Value) error) error {
	scanner := bufio.NewScanner(decoded(input))
	scanner.Buffer(make([]byte, readBufferBytes), maxInputBytes)
	scanner.Split(splitLines)
	var text []byte
	line, first, depth := 1, 1, 0
	finish := func() error {
		payload, err := parsePayload(bytes.TrimRight(text, "\r\n"), isText)
		// What never closes swallows the lines after it, and its fault is not its size.
		if depth > 0 && errors.Is(err, errTooLarge) && syntaxFault(text) != endsTooSoon {
			err = notJSON(text)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", first, err)
		}
		text, depth = text[:0], 0
		return visit(first, payload)
	}
	for ; scanner.Scan(); line++ {
		part := scanner.Bytes()
		if len(text) == 0 {
			// Files that were joined bring their byte-order marks along.
			if part, first = bytes.TrimPrefix(part, []byte("\ufeff")), line; len(bytes.Trim(part, jsonSpace)) == 0 {
				continue
			}
		}
		if text = append(text, part...); !isText {
			depth = depthAfter(depth, part)
		}
		if depth <= 0 || len(text) > maxInputBytes {
			if err := finish(); err != nil {
				return err
			}
		}
	}
	switch err := scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d: %w", line, errTooLarge)
	case err == nil && len(text) > 0:
		return finish()
	default:
		return err
	}
}

// depthAfter is how many objects and arrays are open after a line of JSON. A string cannot go on past its line, so
// after one that tries, nothing is.
func depthAfter(depth int, line []byte) int {
	quoted := false
	for i := 0; i < len(line); i++ {
		switch b := line[i]; {
		case b == '"':
			quoted = !quoted
		case quoted && b == '\\':
			i++
		case quoted:
		case b == '[' || b == '{':
			depth++
		case b == ']' || b == '}':
			depth--
		}
	}
	if quoted {
		return 0
	}
	return depth
}

// splitLines is a bufio.SplitFunc for lines that end in LF, CRLF or CR. It leaves them their ends.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexAny(data, "\r\n")
	switch {
	case end < 0 && atEOF && len(data) > 0:
		return len(data), data, nil
	case end < 0, end == len(data)-1 && data[end] == '\r' && !atEOF:
		return 0, nil, nil
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		end++
	}
	return end + 1, data[:end+1], nil
}

// A rereadable is input that can be read twice. What is appended to it after it was opened is not part of it.
type rereadable struct {
	file        *os.File
	start, size int64
}

// openRereadable opens a file, or standard input for "-". A pipe is first copied to a temporary file.
func openRereadable(path string) (*rereadable, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, usage("%v", err)
		}
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		if start, err := file.Seek(0, io.SeekCurrent); err == nil {
			return &rereadable{file, start, info.Size() - start}, nil
		}
	} else if err == nil && info.IsDir() {
		file.Close()
		return nil, usage("%s is a folder; name a file of JSON Lines", path)
	}
	defer file.Close()
	spool, err := os.CreateTemp("", "busq-push-")
	if err != nil {
		return nil, err
	}
	// With no name, it is gone however the program ends.
	removeErr := os.Remove(spool.Name())
	size, copyErr := io.Copy(spool, file)
	if err := errors.Join(removeErr, copyErr); err != nil {
		spool.Close()
		return nil, err
	}
	return &rereadable{spool, 0, size}, nil
}

// pass reads all of the input once, under a progress bar.
func (r *rereadable) pass(what string, isText bool, visit func(line int, payload jsontext.Value) error) error {
	bar, finish := progress(what, r.size)
	defer finish()
	return eachPayload(io.TeeReader(io.NewSectionReader(r.file, r.start, r.size), bar), isText, visit)
}

// check reads all of the input, and pushes nothing.
func (r *rereadable) check(isText bool) error {
	payloads, lists := 0, 0
	err := r.pass("checking", isText, func(_ int, payload jsontext.Value) error {
		if payloads++; payload.Kind() == '[' && bytes.ContainsAny(payload, "\r\n") {
			lists++
		}
		return nil
	})
	if err == nil && payloads == 1 && lists == 1 {
		return fail(wire.CodeInvalidPayload, "the file is one array; for a message of each item, pass it through jq -c '.[]', "+
			"and for one message, give it on standard input without --file")
	}
	return err
}
