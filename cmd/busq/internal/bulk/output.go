package bulk

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/busq/busq/cmd/busq/internal/payload"
)

// An Output is where take, lock and export write messages. It tells its caller exactly which messages were written.
type Output struct {
	// Writer writes to File, and may escape text on the way if that is a terminal.
	Writer io.Writer
	File   *os.File
	// Note, unless it is nil, tells the user why the output waits.
	Note func(format string, values ...any)
}

func (o Output) is(kind fs.FileMode) bool {
	info, err := o.File.Stat()
	return err == nil && info.Mode().Type() == kind
}

func (o Output) isRegularFile() bool { return o.is(0) }

// Write writes the texts, and returns how many of them were written whole. If a regular file takes only part of a
// text, as on a full disk, that part is removed again.
func (o Output) Write(texts [][]byte) (whole int, err error) {
	n, err := o.Writer.Write(slices.Concat(texts...))
	if err == nil {
		return len(texts), nil
	}
	for whole < len(texts) && len(texts[whole]) <= n {
		n -= len(texts[whole])
		whole++
	}
	if n > 0 && o.isRegularFile() {
		err = errors.Join(err, o.removeLast(int64(n)))
	}
	return whole, err
}

// removeLast shortens a regular file by the n bytes that were just written to it.
func (o Output) removeLast(n int64) error {
	end, seekErr := o.File.Seek(0, io.SeekCurrent)
	info, statErr := o.File.Stat()
	if err := errors.Join(seekErr, statErr); err != nil {
		return err
	}
	if info.Size() != end {
		return errors.New("part of a message was written, and something else has written after it")
	}
	return o.truncate(end - n)
}

func (o Output) truncate(size int64) error {
	if err := o.File.Truncate(size); err != nil {
		return fmt.Errorf("removing a line that was only partly written: %w", err)
	}
	_, err := o.File.Seek(size, io.SeekStart)
	return err
}

// sync waits until a regular file is on disk. Some file systems report a full disk only then.
func (o Output) sync() error {
	if !o.isRegularFile() {
		return nil
	}
	if err := o.File.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// deliver writes the texts, and calls delivered with the number of each run of them that has safely arrived: on disk
// for a regular file, and in the reader's hands for a pipe.
func (o Output) deliver(ctx context.Context, texts [][]byte, delivered func(n int)) error {
	if !o.is(fs.ModeNamedPipe) {
		whole, writeErr := o.Write(texts)
		if err := o.sync(); err != nil {
			return errors.Join(writeErr, err)
		}
		delivered(whole)
		return writeErr
	}
	// A write to a pipe succeeds even if the reader will never read it, and a reader such as head takes all that the
	// pipe holds and drops what it does not need. So the pipe holds one message at a time.
	reader := watchPipe(o.File)
	defer reader.restore()
	unread := time.AfterFunc(unreadPatience, o.noteUnread)
	defer unread.Stop()
	for _, text := range texts {
		if err := reader.give(ctx, text); err != nil {
			return err
		}
		unread.Stop()
		delivered(1)
	}
	return nil
}

// unreadPatience is how long a pipe may go unread before the user is told.
const unreadPatience = 5 * time.Second

func (o Output) noteUnread() {
	if o.Note != nil {
		o.Note("Waiting for the output to be read, since a message is removed only then. " +
			"A program that runs this must read the output before it waits for the exit.")
	}
}

// removeTornRecord removes the unfinished last line that an export leaves in a regular file when it is killed.
func (o Output) removeTornRecord() error {
	info, err := o.File.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	// The shell opened the file for writing only. Where it cannot be opened again for reading, it is left as it is.
	readable, err := os.Open(fmt.Sprintf("/dev/fd/%d", o.File.Fd()))
	if err != nil {
		return nil
	}
	defer readable.Close()
	end := make([]byte, min(info.Size(), payload.MaxRecordBytes))
	if _, err := readable.ReadAt(end, info.Size()-int64(len(end))); err != nil {
		return nil
	}
	torn := end[bytes.LastIndexByte(end, '\n')+1:]
	if !bytes.HasPrefix(torn, []byte("{")) {
		return nil
	}
	if json.Valid(torn) {
		// Only the line's end is missing, so the user may have taken it for the last whole line.
		_, err := o.File.WriteString("\n")
		return err
	}
	return o.truncate(info.Size() - int64(len(torn)))
}
