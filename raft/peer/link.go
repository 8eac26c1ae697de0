package peer

import (
	"bufio"
	"context"
	"runtime"
	"sync"
	"time"
)

const (
	// maxQueuedBytes bounds what waits for one link's writer. The batch that is
	// being written can be as large again.
	maxQueuedBytes = 32 << 20
	// maxKeptBytes keeps one burst from pinning its buffers for good.
	maxKeptBytes = 1 << 20
	pingInterval = 200 * time.Millisecond
)

// A link is a mesh's one connection to one peer. Senders append to a buffer,
// and a single writer takes all of it at once, so the busier the link, the
// fewer system calls and wake-ups each frame costs.
type link struct {
	conn     *Conn
	handlers *handlers
	running  *sync.WaitGroup // the endpoint's
	wake     chan struct{}
	done     chan struct{} // closed after down has returned

	mu       sync.Mutex
	closed   bool
	queued   []byte
	batch    uint64        // counts the batches that the writer has taken
	room     chan struct{} // if anyone waits for room, closed when the writer takes a batch
	lastCall uint64
	calling  map[uint64]*call
	serving  map[uint64]context.CancelFunc
}

func newLink(conn *Conn, handlers *handlers, running *sync.WaitGroup) *link {
	return &link{
		conn: conn, handlers: handlers, running: running,
		wake: make(chan struct{}, 1), done: make(chan struct{}),
		calling: map[uint64]*call{}, serving: map[uint64]context.CancelFunc{},
	}
}

func (l *link) send(body []byte) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || !l.fits(body) {
		return false
	}
	l.enqueue(frame{kind: frameSend, body: body})
	return true
}

func (l *link) fits(body []byte) bool {
	return len(l.queued)+headerBytes+len(body) <= maxQueuedBytes
}

// enqueue needs mu. Frames without a body skip the bound on bytes: there is at
// most one of them per call, and calls are bounded.
func (l *link) enqueue(f frame) {
	if len(l.queued) == 0 {
		select {
		case l.wake <- struct{}{}:
		default:
		}
	}
	l.queued = appendFrame(l.queued, f)
}

// awaitRoom needs mu, and releases it while it waits. It is false if ctx or
// the link ends first.
func (l *link) awaitRoom(ctx context.Context, body []byte) bool {
	for !l.closed && ctx.Err() == nil {
		if l.fits(body) {
			return true
		}
		if l.room == nil {
			l.room = make(chan struct{})
		}
		room := l.room
		l.mu.Unlock()
		select {
		case <-room:
		case <-ctx.Done():
		}
		l.mu.Lock()
	}
	return false
}

func (l *link) broadcastRoom() {
	if l.room != nil {
		close(l.room)
		l.room = nil
	}
}

// take swaps what is queued for an empty buffer.
func (l *link) take(spare []byte) []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	batch := l.queued
	l.queued = spare[:0]
	l.batch++
	l.broadcastRoom()
	return batch
}

func (l *link) write() {
	defer l.conn.Close()
	pings := time.NewTicker(pingInterval)
	defer pings.Stop()
	batch := appendFrame(nil, frame{kind: framePing})
	for {
		if _, err := l.conn.Write(batch); err != nil {
			return
		}
		if cap(batch) > maxKeptBytes {
			batch = nil
		}
		select {
		case <-l.wake:
			runtime.Gosched() // or the first sender of a burst hands over to this goroutine, and each frame goes alone
			batch = l.take(batch)
		case <-pings.C:
			batch = appendFrame(l.take(batch), frame{kind: framePing})
		case <-l.conn.ctx.Done():
			return
		}
	}
}

// read runs the handlers until the connection fails.
func (l *link) read() error {
	frames := frameReader{in: bufio.NewReaderSize(l.conn, tlsRecordBytes)}
	for {
		f, err := frames.next()
		if err != nil {
			return err
		}
		switch f.kind {
		case frameSend:
			if l.handlers.receive != nil {
				l.handlers.receive(l.conn.remote.Name, f.body)
			}
		case frameCall:
			l.serve(f)
		case frameCancel:
			l.cancel(f.call)
		case frameReply, frameOpenReply, frameBusy, frameOversize:
			l.finish(f)
		}
	}
}

// close tells each caller whether its frame can have left.
func (l *link) close() {
	l.conn.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed, l.queued = true, nil
	l.broadcastRoom()
	for _, c := range l.calling {
		if c.batch == l.batch {
			c.result <- callResult{err: errDown}
		} else {
			c.result <- callResult{err: ErrBroken}
		}
	}
	clear(l.calling)
}
