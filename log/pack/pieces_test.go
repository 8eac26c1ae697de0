package pack

import (
	"bytes"
	"testing"
)

type lateBlobs struct {
	blobs [][]byte
	late  bool
}

func (r *lateBlobs) Fields(c *Codec) {
	List(c, &r.blobs, Bytes)
	if c.Since(2, r.late) {
		Bool(c, &r.late)
	}
}

func TestPiecesAreTheBytesOfEncode(t *testing.T) {
	var pieces Pieces
	for _, sizes := range [][]int{{}, {3}, {minBorrowedBytes}, {1, 70_000, minBorrowedBytes - 1, minBorrowedBytes, minBorrowedBytes}, {2}} {
		for _, late := range []bool{false, true} {
			record := &lateBlobs{late: late}
			for i, size := range sizes {
				record.blobs = append(record.blobs, bytes.Repeat([]byte{byte(i)}, size))
			}
			pieces.Encode(record)
			whole := make([]byte, pieces.Len())
			pieces.CopyTo(whole)
			if !bytes.Equal(whole, Encode(record)) || len(pieces.own) > 2*minBorrowedBytes {
				t.Errorf("%v, late %t: %d bytes, of which %d were copied", sizes, late, len(whole), len(pieces.own))
			}
		}
	}
}
