package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/go-json-experiment/json/jsontext"
)

const readBufferBytes = 64 << 10

// eachPayload calls visit with the payload on each line that is not blank. The payload is good only until it returns.
func eachPayload(input io.Reader, isText bool, visit func(line int, payload jsontext.Value) error) error {
	scanner := bufio.NewScanner(decoded(input))
	scanner.Buffer(make([]byte, readBufferBytes), maxInputBytes)
	scanner.Split(splitLines)
	line := 1
	for ; scanner.Scan(); line++ {
		// Files that were joined bring their byte-order marks along.
		text := bytes.TrimPrefix(scanner.Bytes(), []byte("\ufeff"))
		if len(bytes.Trim(text, jsonSpace)) == 0 {
			continue
		}
		payload, err := parsePayload(text, isText)
		if err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
		if err := visit(line, payload); err != nil {
			return err
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d: %w", line, errTooLarge)
	}
	return scanner.Err()
}

// splitLines is a bufio.SplitFunc for lines that end in LF, CRLF or CR.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexAny(data, "\r\n")
	switch {
	case end < 0 && atEOF && len(data) > 0:
		return len(data), data, nil
	case end < 0, end == len(data)-1 && data[end] == '\r' && !atEOF:
		return 0, nil, nil
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		return end + 2, data[:end], nil
	}
	return end + 1, data[:end], nil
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
