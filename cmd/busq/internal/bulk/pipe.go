package bulk

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// ErrReaderGone means that the program at the other end of a pipe ended before it had read everything.
var ErrReaderGone = errors.New("the reader of the output has gone")

const (
	// pipePollMillis is how long a wait for the reader may go on before it looks whether it has been interrupted.
	pipePollMillis = 100
	// A pipe that could not be shrunk says nothing when it is empty, so it is looked at after growing pauses.
	firstPipePause, longestPipePause = 20 * time.Microsecond, 20 * time.Millisecond
)

// A pipeReader is the program that reads a pipe, as the writing end sees it.
type pipeReader struct {
	file *os.File
	fd   int
	// chunkBytes is how much can be written without blocking, whenever the pipe has room.
	chunkBytes int
	// restore gives the pipe its former size.
	restore func()
}

func watchPipe(file *os.File) pipeReader {
	fd := int(file.Fd())
	chunkBytes, restore := shrinkPipe(fd)
	return pipeReader{file: file, fd: fd, chunkBytes: chunkBytes, restore: restore}
}

// give writes a text, and waits until the reader has read all of it.
func (r pipeReader) give(ctx context.Context, text []byte) error {
	for chunk := range slices.Chunk(text, r.chunkBytes) {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if err := r.awaitRoom(ctx); err != nil {
			return err
		}
		_, err := r.file.Write(chunk)
		if errors.Is(err, unix.EPIPE) {
			return ErrReaderGone
		}
		if err != nil {
			return err
		}
	}
	for pause := firstPipePause; ; pause = min(2*pause, longestPipePause) {
		// The count comes after the wait, because a reader may read everything and then end at once.
		waitErr := r.awaitRoom(ctx)
		unread, err := unreadBytes(r.fd)
		if err != nil || unread == 0 {
			return err
		}
		if err := cmp.Or(waitErr, context.Cause(ctx)); err != nil {
			return err
		}
		time.Sleep(pause)
	}
}

// awaitRoom waits until the pipe can take another chunk.
func (r pipeReader) awaitRoom(ctx context.Context) error {
	for {
		polled := []unix.PollFd{{Fd: int32(r.fd), Events: unix.POLLOUT}}
		_, err := unix.Poll(polled, pipePollMillis)
		switch events := polled[0].Revents; {
		case err != nil && !errors.Is(err, unix.EINTR):
			return err
		case events&(unix.POLLERR|unix.POLLHUP) != 0:
			return ErrReaderGone
		case events != 0:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		}
	}
}
