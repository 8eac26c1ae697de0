package payload

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/failure"
)

const readBufferBytes = 64 << 10

// byteOrderMark may start any line, because each of several files that were joined may have had one.
var byteOrderMark = []byte("\ufeff")

func lineScanner(input io.Reader, maxLineBytes int) *bufio.Scanner {
	scanner := bufio.NewScanner(Decode(input))
	scanner.Buffer(make([]byte, readBufferBytes), maxLineBytes)
	scanner.Split(splitLines())
	return scanner
}

// Each calls visit with the payload on each line that is not blank. An object or an array may go on over several
// lines, which is how 'busq take' writes one that was pushed with line breaks. A payload is valid only until visit
// returns.
func Each(input io.Reader, isText bool, visit func(line int, payload jsontext.Value) error) error {
	var (
		// text is the payload so far, firstLine is where it began, and depth counts its open objects and arrays.
		text             []byte
		firstLine, depth int
	)
	finish := func() error {
		payload, err := Parse(bytes.TrimRight(text, "\r\n"), isText, wire.MaxQueuePayloadBytes)
		// A value that never closes takes in all the lines after it. Its fault is then its syntax, not its size.
		if depth > 0 && failure.Code(err) == wire.CodeTooLarge && describeSyntaxError(text) != endsTooSoon {
			err = notJSON(text)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", firstLine, err)
		}
		text = text[:0]
		depth = 0
		return visit(firstLine, payload)
	}
	scanner := lineScanner(input, MaxInputBytes)
	line := 0
	for scanner.Scan() {
		line++
		part := scanner.Bytes()
		if len(text) == 0 {
			firstLine = line
			part = bytes.TrimPrefix(part, byteOrderMark)
			if len(bytes.Trim(part, jsonSpace)) == 0 {
				continue
			}
		}
		text = append(text, part...)
		if !isText {
			depth = depthAfter(depth, part)
		}
		if depth <= 0 || len(text) > MaxInputBytes {
			if err := finish(); err != nil {
				return err
			}
		}
	}
	switch err := scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d: %w", line+1, TooLarge(wire.MaxQueuePayloadBytes))
	case err == nil && len(text) > 0:
		return finish()
	default:
		return err
	}
}

// depthAfter returns how many objects and arrays are open after a line of JSON. It returns zero for a line that ends
// inside a string, since no further line could make that valid.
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

// splitLines splits at LF, CRLF or CR, and keeps each line's end. A long line arrives in many reads, so the function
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
		searched = 0
		end = min(end+1, len(data))
		return end, data[:end], nil
	}
}

// Check reads a whole file of payloads. It returns the size of the largest, and the line on which that begins.
func Check(input *File, isText bool) (largestBytes, largestLine int, err error) {
	var payloads, multilineArrays int
	err = input.ReadThrough("checking", func(text io.Reader) error {
		return Each(text, isText, func(line int, payload jsontext.Value) error {
			payloads++
			if payload.Kind() == '[' && bytes.ContainsAny(payload, "\r\n") {
				multilineArrays++
			}
			if len(payload) > largestBytes {
				largestBytes = len(payload)
				largestLine = line
			}
			return nil
		})
	})
	if err == nil && payloads == 1 && multilineArrays == 1 {
		err = failure.New(wire.CodeInvalidPayload,
			"the file is one array; for a message of each item, pass it through jq -c '.[]', "+
				"and for one message, give it on standard input without --file")
	}
	return largestBytes, largestLine, err
}
