package rest

import (
	"bytes"
	"io"
)

const scanBytes = 64 << 10

// CountMarks reads a body in constant memory, and counts how often mark occurs in it. It stops at the end of the body,
// or as soon as the count reaches enough. It is for answers that are too large to decode beside the nodes.
func CountMarks(body io.Reader, mark string, enough int) (int, error) {
	buffer := make([]byte, scanBytes)
	count := 0
	kept := 0
	for count < enough {
		n, err := body.Read(buffer[kept:])
		seen := buffer[:kept+n]
		count += bytes.Count(seen, []byte(mark))
		if err == io.EOF {
			break
		}
		if err != nil {
			return 0, err
		}
		// The tail that is kept may hold the start of a mark, but never a whole mark.
		kept = copy(buffer, seen[max(len(seen)-len(mark)+1, 0):])
	}
	return count, nil
}
