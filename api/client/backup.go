package client

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
)

// Backup streams a consistent archive into w, and checks that it is whole. After an error, what was written is of no use.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	out := &sink{Writer: w}
	return c.do(ctx, &call{
		method: http.MethodGet, path: "/v1/backup", streamType: "application/octet-stream",
		stream: func(archive io.Reader) error { return checkArchive(io.TeeReader(archive, out)) },
		sink:   out,
	}, nil)
}

// A sink remembers its writer's failure, so that a full disk is not blamed on the node.
type sink struct {
	io.Writer
	err error
}

func (s *sink) Write(data []byte) (int, error) {
	if s.err != nil {
		return 0, s.err
	}
	written, err := s.Writer.Write(data)
	s.err = err
	return written, err
}

// An archive's answer has no Content-Length, and a proxy may end it cleanly although the node broke it off. So the
// client checks the archive's own framing: archiveMagic, then parts that each have a length, a record and a running
// checksum. The last record holds only a version and an empty list.
const (
	archiveMagic    = "busq archive\n"
	lastRecordBytes = 2
)

func checkArchive(archive io.Reader) error {
	magic := make([]byte, len(archiveMagic))
	if _, err := io.ReadFull(archive, magic); err != nil || string(magic) != archiveMagic {
		return errors.Join(errors.New("the answer does not begin like a backup"), err)
	}
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	for part := 1; ; part++ {
		var length, stated uint32
		err := binary.Read(archive, binary.BigEndian, &length)
		if err == nil {
			_, err = io.CopyN(sum, archive, int64(length))
		}
		if err == nil {
			err = binary.Read(archive, binary.BigEndian, &stated)
		}
		switch {
		case err != nil:
			return fmt.Errorf("the backup was cut short in part %d: %w", part, err)
		case stated != sum.Sum32():
			return fmt.Errorf("part %d of the backup is damaged", part)
		case length > lastRecordBytes:
			continue
		}
		if more, _ := io.CopyN(io.Discard, archive, 1); more > 0 {
			return errors.New("something follows the backup's end")
		}
		return nil
	}
}
