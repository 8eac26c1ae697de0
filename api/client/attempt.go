package client

import (
	"bytes"
	"context"
	"io"
	"sync/atomic"
	"time"
)

// No deadline covers a whole call, since a slow link may need any time for it. An attempt is given up when nothing of
// it has moved for the client's stall timeout, plus whatever explains a pause before the answer.
const (
	// slowWork is how long a node may work on a call whose work grows with the data.
	slowWork = time.Hour

	// The end of a body leaves through buffers that cannot be watched, so it gets the time that it would take at a
	// rate, in bytes a second: that of a poor mobile link at first, and when the call has no further chance or has
	// failed before, the least that a node accepts.
	poorRate  = 8 << 10
	leastRate = 1600
)

// An attempt is one HTTP request under way.
type attempt struct {
	call      *call
	node      *node
	startedAt time.Time
	cancel    context.CancelCauseFunc
	// wait is how long the node may hold it on purpose, and upload how long the end of its body may take.
	wait, upload time.Duration
	// movable means that another node could take it over, and doubts counts the attempts before it that got no answer.
	movable bool
	doubts  int

	// movedAt is the time of its last progress, as a distance from startedAt.
	movedAt atomic.Int64
	// reading is set once the answer has begun, and delivering while the client's caller is holding it up.
	reading, delivering atomic.Bool
}

func (c *Client) newAttempt(target *node, call *call, wait time.Duration, cancel context.CancelCauseFunc) *attempt {
	rate := leastRate
	if call.repeat == always && call.doubts == 0 && c.retryFor > 0 {
		rate = poorRate
	}
	return &attempt{
		call: call, node: target, startedAt: time.Now(), cancel: cancel, wait: wait, doubts: call.doubts,
		upload:  time.Duration(min(len(call.body), maxUnseenBytes)) * time.Second / time.Duration(rate),
		movable: call.repeat == always && len(c.nodes) > 1,
	}
}

func (a *attempt) moved() { a.movedAt.Store(int64(time.Since(a.startedAt))) }

// idle is how long the attempt has waited for the link.
func (a *attempt) idle() time.Duration {
	if a.delivering.Load() {
		return 0
	}
	return time.Since(a.startedAt) - time.Duration(a.movedAt.Load())
}

// overdue reports whether the attempt has stopped, although its node may be answering others.
func (a *attempt) overdue(stall time.Duration) bool {
	switch reading := a.reading.Load(); {
	case reading && a.call.stream != nil:
		stall += a.wait
	case !reading && a.call.slow:
		stall += slowWork
	case !reading:
		stall += a.wait + a.upload
	}
	return a.idle() > stall
}

func (a *attempt) body() io.ReadCloser {
	body := bytes.NewReader(a.call.body)
	// net/http sends a body in one write with its headers only if it knows the reader's type.
	if body.Len() <= connectionBufferBytes {
		return io.NopCloser(body)
	}
	return io.NopCloser(requestBody{body, a})
}

// A requestBody notes each part that the connection has room for.
type requestBody struct {
	io.Reader
	attempt *attempt
}

func (b requestBody) Read(data []byte) (int, error) {
	b.attempt.moved()
	return b.Reader.Read(data)
}

// An answerBody notes each part that arrives, which also shows that the node lives.
type answerBody struct {
	io.Reader
	attempt *attempt
}

func (b answerBody) Read(data []byte) (int, error) {
	b.attempt.moved()
	b.attempt.delivering.Store(false)
	n, err := b.Reader.Read(data)
	b.attempt.delivering.Store(true)
	if n > 0 {
		b.attempt.node.heard()
	}
	return n, err
}
