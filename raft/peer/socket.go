package peer

import (
	"bufio"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	socketBufferBytes = 64 << 10

	// A watched socket counts as silent after this many reads in a row have timed out.
	maxEmptyReads = 6
	readInterval  = 200 * time.Millisecond
)

var errSilent = errors.New("the peer has gone silent")

// A socket sits beneath TLS, which would otherwise make a system call for each
// 16 KiB record in either direction.
type socket struct {
	net.Conn
	in      *bufio.Reader
	watched bool        // reads fail once the peer is silent; only the reading goroutine uses this
	moved   atomic.Bool // a byte was read or written since this was cleared

	mu     sync.Mutex // TLS also writes from Read, to send alerts
	out    *bufio.Writer
	corked bool
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// buffer allocates the buffers. It is called after the handshake, so that a connection without the secret costs little.
func (s *socket) buffer() {
	s.in = bufio.NewReaderSize(readerFunc(s.readWatched), socketBufferBytes)
	s.out = bufio.NewWriterSize(s.Conn, socketBufferBytes)
}

func (s *socket) Read(p []byte) (n int, err error) {
	if s.in == nil {
		return s.Conn.Read(p)
	}
	n, err = s.in.Read(p)
	if n > 0 {
		s.moved.Store(true)
	}
	return n, err
}

// readWatched measures silence in attempts to read, not in time. However long this
// process is paused or starved, only one read times out, and the next finds what
// the peer sent meanwhile.
func (s *socket) readWatched(p []byte) (int, error) {
	if !s.watched {
		return s.Conn.Read(p)
	}
	for range maxEmptyReads {
		if err := s.SetReadDeadline(time.Now().Add(readInterval)); err != nil {
			return 0, err
		}
		if n, err := s.Conn.Read(p); !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
	}
	return 0, errSilent
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.moved.Store(true)
	if s.corked {
		return s.out.Write(p)
	}
	return s.Conn.Write(p)
}

// cork holds back writes until uncork.
func (s *socket) cork() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.corked = true
}

func (s *socket) uncork() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.corked = false
	return s.out.Flush()
}
