package log

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/busq/busq/log/pack"
)

// An archive is a whole state, for a follower or a backup:
//
//	magic, then chunks of (length, record, checksum); the last chunk is empty
//
// It holds keys and values rather than Pebble's files. Reading them checks the
// sender's disk, so damage cannot spread, and it owes nothing to Pebble's format.
// Each checksum also covers all before it, so chunks cannot be lost or reordered.
// Its records carry the format that the state is in, so an older binary refuses it.
const (
	archiveMagic = "busq archive\n"
	chunkBytes   = 256 << 10
	// maxChunkBytes leaves room for the largest value after a chunk is nearly full.
	maxChunkBytes = 32 << 20
)

// ErrBadArchive marks an archive that is damaged or cut short.
var ErrBadArchive = errors.New("not a whole busq backup")

// A chunk is keys and values in turn.
type chunk [][]byte

func (c *chunk) Fields(codec *pack.Codec) { pack.List(codec, c, pack.Bytes) }

// Archive writes the snapshot out.
func (s *Snapshot) Archive(w io.Writer) error {
	var (
		items         chunk
		buffer, frame []byte
		sum           uint32
		format        = s.Position().Format()
	)
	emit := func() error {
		frame = pack.AppendAs(append(frame[:0], 0, 0, 0, 0), format, &items)
		binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
		sum = crc32.Update(sum, castagnoli, frame[4:])
		frame = binary.BigEndian.AppendUint32(frame, sum)
		items, buffer = items[:0], buffer[:0]
		_, err := w.Write(frame)
		return err
	}
	_, err := io.WriteString(w, archiveMagic)
	all := s.Range(nil, nil)
	defer all.Close()
	for ok := all.First(); ok && err == nil; ok = all.Next() {
		for _, item := range [...][]byte{all.Key(), all.Value()} {
			buffer = append(buffer, item...)
			items = append(items, buffer[len(buffer)-len(item):])
		}
		if len(buffer) >= chunkBytes {
			err = emit()
		}
	}
	if err == nil && len(items) > 0 {
		err = emit()
	}
	if err != nil {
		return err
	}
	return emit()
}

// readArchive visits each chunk once it has been checked, and reads nothing past
// the archive's end.
func readArchive(r io.Reader, visit func(chunk) error) error {
	magic := make([]byte, len(archiveMagic))
	if _, err := io.ReadFull(r, magic); err != nil || string(magic) != archiveMagic {
		return fmt.Errorf("%w: it does not begin like one", ErrBadArchive)
	}
	var frame bytes.Buffer
	for sum, number := uint32(0), 1; ; number++ {
		var length uint32
		err := binary.Read(r, binary.BigEndian, &length)
		frame.Reset()
		if length > maxChunkBytes {
			return fmt.Errorf("%w: part %d is damaged", ErrBadArchive, number)
		}
		if err == nil {
			_, err = io.CopyN(&frame, r, int64(length)+crc32.Size)
		}
		if err != nil {
			return fmt.Errorf("%w: it is cut short in part %d: %w", ErrBadArchive, number, err)
		}
		record := frame.Next(int(length))
		sum = crc32.Update(sum, castagnoli, record)
		if frame.Len() != crc32.Size || sum != binary.BigEndian.Uint32(frame.Bytes()) {
			return fmt.Errorf("%w: part %d is damaged", ErrBadArchive, number)
		}
		var items chunk
		if err := pack.Decode(record, &items); err != nil {
			return fmt.Errorf("reading part %d of the backup: %w", number, err)
		}
		if len(items)%2 != 0 {
			return fmt.Errorf("%w: part %d has a key with no value", ErrBadArchive, number)
		}
		if len(items) == 0 {
			return nil
		}
		if err := visit(items); err != nil {
			return err
		}
	}
}

// checkArchive reads a file that should hold an archive and nothing more.
func checkArchive(r io.Reader) error {
	buffered := bufio.NewReader(r)
	err := readArchive(buffered, func(chunk) error { return nil })
	if _, end := buffered.ReadByte(); end == nil {
		return cmp.Or(err, fmt.Errorf("%w: something follows its end", ErrBadArchive))
	}
	return err
}
