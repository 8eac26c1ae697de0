package client

import (
	"bytes"
	"context"
	"io"
	"net/url"
	"sync/atomic"
	"time"
)

// No deadline covers a whole call, since a slow link may need any time for it. An attempt is given up when it has
// made no progress for the client's stall timeout, plus the time that the node or the upload is expected to take.
const (
	// slowWork is how long a node may work on a call whose work grows with the data.
	slowWork = time.Hour

	// The end of a body leaves through kernel buffers, where its progress cannot be seen. So it is allowed the time
	// that it would take at one of these rates, in bytes a second. A first attempt that can be repeated assumes a poor
	// mobile link. Any other attempt assumes the least rate that a node accepts.
	poorRate  = 8 << 10
	leastRate = 1600
)

// An attempt is one HTTP request under way.
type attempt struct {
	call      *call
	node      *node
	startedAt time.Time
	cancel    context.CancelCauseFunc
	// wait is how long the node may hold the request on purpose. upload is how long the end of the body may take.
	wait, upload time.Duration
	// movable means that the call may be repeated on another node.
	movable bool
	// unknownOutcomes counts the call's earlier attempts that got no answer.
	unknownOutcomes int

	// progressAt is the time of the attempt's last progress, as a duration since startedAt.
	progressAt atomic.Int64
	// reading is set once the answer has begun, and delivering is set while the client's caller, not the network, delays it.
	reading, delivering atomic.Bool
}

func (c *Client) newAttempt(target *node, call *call, wait time.Duration, cancel context.CancelCauseFunc) *attempt {
	rate := leastRate
	if call.repeat == always && call.unknownOutcomes == 0 && c.retryFor > 0 {
		rate = poorRate
	}
	return &attempt{
		call: call, node: target, startedAt: time.Now(), cancel: cancel, wait: wait, unknownOutcomes: call.unknownOutcomes,
		upload:  time.Duration(min(len(call.body), maxUnseenBytes)) * time.Second / time.Duration(rate),
		movable: call.repeat == always && len(c.nodes) > 1,
	}
}

// location returns the URL of the attempt's request.
func (a *attempt) location() *url.URL {
	options := a.call.query
	if a.call.longPoll {
		options = options.duration("wait", a.wait)
	}
	location := a.node.base
	location.Path += a.call.path
	location.RawQuery = string(options)
	return &location
}

func (a *attempt) noteProgress() { a.progressAt.Store(int64(time.Since(a.startedAt))) }

// idle is how long the attempt has waited for the network.
func (a *attempt) idle() time.Duration {
	if a.delivering.Load() {
		return 0
	}
	return time.Since(a.startedAt) - time.Duration(a.progressAt.Load())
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
	return io.NopCloser(requestBody{Reader: body, attempt: a})
}

// A requestBody notes progress each time that the connection takes more of it.
type requestBody struct {
	io.Reader
	attempt *attempt
}

func (b requestBody) Read(data []byte) (int, error) {
	b.attempt.noteProgress()
	return b.Reader.Read(data)
}

// An answerBody notes progress each time that more of it arrives, which also shows that the node is alive.
type answerBody struct {
	io.Reader
	attempt *attempt
}

func (b answerBody) Read(data []byte) (int, error) {
	b.attempt.noteProgress()
	b.attempt.delivering.Store(false)
	n, err := b.Reader.Read(data)
	b.attempt.delivering.Store(true)
	if n > 0 {
		b.attempt.node.heard()
	}
	return n, err
}
