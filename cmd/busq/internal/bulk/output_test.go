package bulk

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestOnlyWhatAPipesReaderTookHasArrived(t *testing.T) {
	first := []byte(strings.Repeat("x", 100_000) + "\n")
	for name, c := range map[string]struct {
		readBytes, want int
	}{
		"nothing":               {readBytes: 0, want: 0},
		"part of a message":     {readBytes: len(first) - 1, want: 0},
		"one message":           {readBytes: len(first), want: 1},
		"one and part of more":  {readBytes: len(first) + 1, want: 1},
		"everything, then gone": {readBytes: len(first) + 4, want: 3},
	} {
		t.Run(name, func(t *testing.T) {
			reader, writer, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer writer.Close()
			go func() {
				defer reader.Close()
				_, _ = io.ReadFull(reader, make([]byte, c.readBytes))
			}()
			arrived := 0
			texts := [][]byte{first, []byte("2\n"), []byte("3\n")}
			err = Output{Writer: writer, File: writer}.deliver(t.Context(), texts, func(n int) { arrived += n })
			if arrived != c.want || errors.Is(err, ErrReaderGone) != (c.want < len(texts)) {
				t.Errorf("%d arrived, want %d; the error is %v", arrived, c.want, err)
			}
		})
	}
}

func TestAPipeThatNobodyReadsIsReported(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for several seconds")
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	defer writer.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 4*unreadPatience)
	defer cancel()
	output := Output{Writer: writer, File: writer, Note: func(string, ...any) { cancel() }}
	err = output.deliver(ctx, [][]byte{[]byte("1\n")}, func(int) { t.Error("an unread message has arrived") })
	if !errors.Is(err, context.Canceled) {
		t.Errorf("there was no note; the error is %v", err)
	}
}

// A fullDisk takes a number of bytes, and then fails.
type fullDisk struct {
	file *os.File
	room int
}

func (d fullDisk) Write(data []byte) (int, error) {
	n, _ := d.file.Write(data[:d.room])
	return n, syscall.ENOSPC
}

func TestAFileThatFillsUpEndsWithAWholeMessage(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "out"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	output := Output{Writer: fullDisk{file: file, room: 6}, File: file}
	whole, err := output.Write([][]byte{[]byte("one\n"), []byte("two\n")})
	kept, _ := os.ReadFile(file.Name())
	if whole != 1 || !errors.Is(err, syscall.ENOSPC) || string(kept) != "one\n" {
		t.Errorf("got %d, %v, and the file holds %q", whole, err, kept)
	}
}
