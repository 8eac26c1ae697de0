package auth

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// maxSleep is the longest timer for the end of a lifetime. Cluster time can drift from a timer, so it is read again this often.
const maxSleep = time.Minute

// A lifetime is a context that can be set to end at a moment of cluster time. It has a timer only once somebody watches it.
type lifetime struct {
	ctx context.Context
	end context.CancelCauseFunc
	// now returns cluster time, and cause is why the context ends when that reaches endsAt.
	now   func() int64
	cause error
	// endsAt is in Unix milliseconds, or zero for never.
	endsAt  atomic.Int64
	watched atomic.Bool
}

func newLifetime(parent context.Context, now func() int64, cause error) *lifetime {
	l := &lifetime{now: now, cause: cause}
	l.ctx, l.end = context.WithCancelCause(parent)
	return l
}

// endAt sets the time of the end. Zero is never, and is allowed only while no time has been set.
func (l *lifetime) endAt(at int64) {
	before := l.endsAt.Swap(at)
	if at != before && l.watched.Load() {
		go l.check() // The caller may be applying the log, and must not wait for the clock.
	}
}

// isOver reports whether the time of the end has come.
func (l *lifetime) isOver() bool {
	at := l.endsAt.Load()
	return at != 0 && (at <= l.now() || errors.Is(context.Cause(l.ctx), l.cause))
}

// watch returns the context, and makes sure that it will end on time.
func (l *lifetime) watch() context.Context {
	if l.watched.Load() {
		return l.ctx
	}
	l.watched.Store(true)
	if l.endsAt.Load() != 0 {
		l.check()
	}
	return l.ctx
}

func (l *lifetime) check() {
	switch left := l.endsAt.Load() - l.now(); {
	case l.ctx.Err() != nil:
	case left <= 0:
		l.end(l.cause)
	default:
		time.AfterFunc(time.Duration(min(left, maxSleep.Milliseconds()))*time.Millisecond, l.check)
	}
}
