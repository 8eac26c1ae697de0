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

// byteOrderMark may start any line, since files that were joined bring theirs along.
var byteOrderMark = []byte("\ufeff")

func lineScanner(input io.Reader, maxLineBytes int) *bufio.Scanner {
	scanner := bufio.NewScanner(decoded(input))
	scanner.Buffer(make([]byte, readBufferBytes), maxLineBytes)
	scanner.Split(splitLines())
	return scanner
}

// eachPayload calls visit with the payload on each line that is not blank. An object or an array goes on until it
// closes, as take writes one that was pushed with line breaks. The payload is good only until visit returns.
func eachPayload(input io.Reader, isText bool, visit func(line int, payload jsontext.Value) error) error {
	scanner := lineScanner(input, maxInputBytes)
	var text []byte
	line, first, depth := 1, 1, 0
	finish := func() error {
		payload, err := parsePayload(bytes.TrimRight(text, "\r\n"), isText, wire.MaxQueuePayloadBytes)
		// What never closes swallows the lines after it, and its fault is not its size.
		if depth > 0 && codeOf(err) == wire.CodeTooLarge && syntaxFault(text) != endsTooSoon {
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
			if part, first = bytes.TrimPrefix(part, byteOrderMark), line; len(bytes.Trim(part, jsonSpace)) == 0 {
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
		return fmt.Errorf("line %d: %w", line, tooLarge(wire.MaxQueuePayloadBytes))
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

// splitLines splits at LF, CRLF or CR, and leaves the lines their ends. A long line comes in many reads, so it
// remembers how far it has searched.
func splitLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (advance int, line []byte, err error) {
		end := len(data)
		if found := bytes.IndexAny(data[searched:], "\r\n"); found >= 0 {
			end = searched + found
		}
		switch rest := string(data[end:min(end+2, len(data))]); {
		case len(data) == 0, !atEOF && (rest == "" || rest == "\r"):
			searched = end
			return 0, nil, nil
		case rest == "\r\n":
			end++
		}
		searched, end = 0, min(end+1, len(data))
		return end, data[:end], nil
	}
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
	spool, err := os.CreateTemp("", "busq-input-")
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

// pass gives read all of the input, under a progress bar.
func (r *rereadable) pass(what string, read func(io.Reader) error) error {
	bar, finish := progress(what, r.size)
	defer finish()
	return read(io.TeeReader(io.NewSectionReader(r.file, r.start, r.size), bar))
}

// checkPayloads reads all of the input and pushes nothing. It returns the size and the line of the largest payload.
func checkPayloads(input *rereadable, isText bool) (largest, largestLine int, err error) {
	payloads, lists := 0, 0
	err = input.pass("checking", func(text io.Reader) error {
		return eachPayload(text, isText, func(line int, payload jsontext.Value) error {
			if payloads++; payload.Kind() == '[' && bytes.ContainsAny(payload, "\r\n") {
				lists++
			}
			if len(payload) > largest {
				largest, largestLine = len(payload), line
			}
			return nil
		})
	})
	if err == nil && payloads == 1 && lists == 1 {
		err = fail(wire.CodeInvalidPayload, "the file is one array; for a message of each item, pass it through jq -c '.[]', "+
			"and for one message, give it on standard input without --file")
	}
	return largest, largestLine, err
}
