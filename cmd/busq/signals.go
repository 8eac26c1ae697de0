package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/busq/busq/api/wire"
)

// interruptible returns a context that ends at the first SIGINT or SIGTERM. A second one kills the program, as the
// first does in the commands that have nothing to put in order.
func interruptible(ctx context.Context, more ...os.Signal) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, append(more, os.Interrupt, syscall.SIGTERM)...)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// hangUps is the signal of a terminal that closes, unless nohup has asked for it to be ignored.
func hangUps() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return nil
	}
	return []os.Signal{syscall.SIGHUP}
}

// pause reports whether the whole time passed before ctx ended.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}

// unlessEnded drops the error of work that runs until it is told to stop, once it has been.
func unlessEnded(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// longPoll makes a wait of any length out of those that the API allows. It ends once poll has found something.
func longPoll(length time.Duration, poll func(wait time.Duration) (found bool, err error)) error {
	for startedAt := time.Now(); ; {
		left := max(length-time.Since(startedAt), 0)
		if found, err := poll(min(left, wire.ClientWait)); found || err != nil || time.Since(startedAt) >= length {
			return err
		}
	}
}
