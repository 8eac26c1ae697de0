package peer

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// maxCalls bounds the calls in flight on a link, in each direction. It is large
// because each waiting long-poll on a follower is one.
const maxCalls = 1 << 16

var (
	// ErrNotSent is wrapped by the error of every Call whose handler certainly
	// never ran. After any other error it may have.
	ErrNotSent = errors.New("not sent")
	// ErrBusy means that too many calls to that peer are in flight.
	ErrBusy = fmt.Errorf("%w: more than %d calls to one peer", ErrNotSent, maxCalls)
	// ErrTooLarge means a frame of more than MaxFrame bytes.
	ErrTooLarge = fmt.Errorf("%w: a frame is limited to %d bytes", ErrNotSent, MaxFrame)
	// ErrBroken means that the call left and no answer will come.
	ErrBroken = errors.New("the peer's answer was lost")

	errDown     = fmt.Errorf("%w: no link to that peer", ErrNotSent)
	errOversize = fmt.Errorf("%w: it exceeds %d bytes", ErrBroken, MaxFrame)
)

type callResult struct {
	body     []byte
	err      error
	keptOpen bool
}

type call struct {
	batch  uint64 // the batch that carries it
	result chan callResult
}

// call waits up to grace, after ctx has ended, for what the handler then says.
func (l *link) call(ctx context.Context, body []byte, grace time.Duration) ([]byte, error) {
	c := &call{result: make(chan callResult, 1)}
	id, err := l.begin(ctx, c, body)
	if err != nil {
		return nil, err
	}
	select {
	case result := <-c.result:
		if result.keptOpen {
			context.AfterFunc(ctx, func() {
				l.mu.Lock()
				defer l.mu.Unlock()
				l.enqueue(frame{kind: frameCancel, call: id})
			})
		}
		return result.body, result.err
	case <-ctx.Done():
	}
	l.mu.Lock()
	l.enqueue(frame{kind: frameCancel, call: id})
	if grace == 0 && l.calling[id] != nil {
		delete(l.calling, id)
		l.mu.Unlock()
		return nil, context.Cause(ctx)
	}
	l.mu.Unlock()
	select {
	case result := <-c.result:
		return result.body, result.err
	case <-time.After(grace):
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.calling[id] == nil {
		result := <-c.result // it came first after all
		return result.body, result.err
	}
	delete(l.calling, id)
	return nil, context.Cause(ctx)
}

func (l *link) begin(ctx context.Context, c *call, body []byte) (uint64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.awaitRoom(ctx, body):
	case ctx.Err() != nil:
		return 0, fmt.Errorf("%w: %w", ErrNotSent, context.Cause(ctx))
	default:
		return 0, errDown
	}
	if len(l.calling) >= maxCalls {
		return 0, ErrBusy
	}
	l.lastCall++
	c.batch = l.batch
	l.calling[l.lastCall] = c
	l.enqueue(frame{kind: frameCall, call: l.lastCall, body: body})
	return l.lastCall, nil
}

func (l *link) finish(answer frame) {
	result := callResult{body: answer.body, keptOpen: answer.kind == frameOpenReply}
	switch answer.kind {
	case frameBusy:
		result = callResult{err: ErrBusy}
	case frameOversize:
		result = callResult{err: errOversize}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if c := l.calling[answer.call]; c != nil {
		delete(l.calling, answer.call)
		c.result <- result
	}
}

// serve runs the handler for a call. It keeps its own count of calls, because a handler can outlive its caller.
func (l *link) serve(request frame) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.handlers.serve == nil || len(l.serving) >= maxCalls {
		l.enqueue(frame{kind: frameBusy, call: request.call})
		return
	}
	keepOpen := new(bool)
	ctx, cancel := context.WithCancel(context.WithValue(l.conn.ctx, keepOpenKey{}, keepOpen))
	l.serving[request.call] = cancel
	l.running.Go(func() {
		id := request.call
		end := func() {
			cancel()
			l.mu.Lock()
			defer l.mu.Unlock()
			delete(l.serving, id)
		}
		answer := frame{kind: frameReply, call: id}
		defer func() {
			if answer.kind == frameOpenReply {
				context.AfterFunc(ctx, end)
			} else {
				end()
			}
		}()
		answer.body = l.handlers.serve(ctx, l.conn.remote.Name, request.body)
		if len(answer.body) > MaxFrame {
			answer = frame{kind: frameOversize, call: id}
		} else if *keepOpen {
			answer.kind = frameOpenReply
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.awaitRoom(l.conn.ctx, answer.body) {
			l.enqueue(answer)
		}
	})
}

type keepOpenKey struct{}

// KeepOpen keeps a handler's ctx alive after it has answered, until the caller's own ends or the link does. Only the
// handler's goroutine may call it.
func KeepOpen(ctx context.Context) {
	if keepOpen, serving := ctx.Value(keepOpenKey{}).(*bool); serving {
		*keepOpen = true
	}
}

func (l *link) cancel(id uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if cancel := l.serving[id]; cancel != nil {
		cancel()
	}
}
