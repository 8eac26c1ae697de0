package payload

import (
	"errors"
	"io"
	"os"

	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/progress"
)

// open opens a file, or returns standard input for "-".
func open(path string) (*os.File, error) {
	if path == "-" {
		return os.Stdin, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, failure.Usage("%v", err)
	}
	return file, nil
}

// ReadFile reads a file, or standard input for "-". It stops one byte past the limit.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := open(path)
	if err != nil {
		return nil, err
	}
	if file != os.Stdin {
		defer file.Close()
	}
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err != nil {
		return nil, failure.Usage("%v", err)
	}
	return data, nil
}

// A File is input that can be read twice: once to check it, and once to send it. Whatever is appended to it after it
// was opened is left out.
type File struct {
	file        *os.File
	start, size int64
}

// Open opens a file, or standard input for "-". Input from a pipe is first copied to a temporary file.
func Open(path string) (*File, error) {
	file, err := open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() {
		if start, err := file.Seek(0, io.SeekCurrent); err == nil {
			return &File{file: file, start: start, size: info.Size() - start}, nil
		}
	}
	defer file.Close()
	if err == nil && info.IsDir() {
		return nil, failure.Usage("%s is a folder; name a file of JSON Lines", path)
	}
	return copyToTemporary(file)
}

func copyToTemporary(input io.Reader) (*File, error) {
	temporary, err := os.CreateTemp("", "busq-input-")
	if err != nil {
		return nil, err
	}
	// A file with no name is gone however the program ends.
	removeErr := os.Remove(temporary.Name())
	size, copyErr := io.Copy(temporary, input)
	if err := errors.Join(removeErr, copyErr); err != nil {
		temporary.Close()
		return nil, err
	}
	return &File{file: temporary, size: size}, nil
}

// ReadThrough gives read the input from its start, under a progress bar with the given label.
func (f *File) ReadThrough(label string, read func(io.Reader) error) error {
	bar := progress.Bytes(label, f.size)
	defer bar.Finish()
	return read(io.TeeReader(io.NewSectionReader(f.file, f.start, f.size), bar))
}

// Close closes the file.
func (f *File) Close() error { return f.file.Close() }
