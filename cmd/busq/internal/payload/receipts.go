package payload

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/failure"
)

// ReadReceipts reads one receipt to a line, or the output of 'busq lock', in which a tab and a payload follow each
// receipt. It calls settle whenever it has a full batch, or would have to wait for more input.
func ReadReceipts(input io.Reader, settle func(receipts []string) error) error {
	reader := bufio.NewReaderSize(input, MaxInputBytes)
	var (
		receipts []string
		// unfinished holds a payload that goes on over further lines, and depth counts its open objects and arrays.
		unfinished jsontext.Value
		depth      int
	)
	for {
		line, readErr := reader.ReadSlice('\n')
		cutShort := readErr != nil && len(line) == 0 && len(unfinished) > 0
		if cutShort || errors.Is(readErr, bufio.ErrBufferFull) || len(unfinished) > MaxInputBytes {
			return failure.Usage("standard input is neither one receipt to a line nor the output of 'busq lock'")
		}
		if len(unfinished) == 0 {
			var receipt []byte
			receipt, line, _ = bytes.Cut(line, []byte("\t"))
			receipt = bytes.TrimSpace(receipt)
			if bytes.HasPrefix(receipt, []byte("{")) {
				return failure.Usage("standard input holds JSON; pick the receipts out with: jq -r .receipt")
			}
			if len(receipt) > 0 {
				receipts = append(receipts, string(receipt))
			}
		}
		unfinished = append(unfinished, line...)
		depth = depthAfter(depth, line)
		whole := depth <= 0 && (len(bytes.TrimSpace(unfinished)) == 0 || unfinished.IsValid(AllowRepeatedNames))
		if !whole {
			// A message is not settled until all of its payload has come through.
			continue
		}
		unfinished = unfinished[:0]
		if len(receipts) == wire.MaxBatch || reader.Buffered() == 0 {
			if err := settle(receipts); err != nil {
				return err
			}
			receipts = nil
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		}
		if readErr != nil {
			return readErr
		}
	}
}
