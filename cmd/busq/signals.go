package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// interruptible returns a context that ends at the first SIGINT, SIGTERM or SIGHUP, for a command that has something to
// put in order first. A second signal kills the program. SIGHUP is left alone if nohup has asked for it to be ignored.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	if signal.Ignored(syscall.SIGHUP) {
		return untilSignal(ctx, os.Interrupt, syscall.SIGTERM)
	}
	return untilSignal(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}

func untilSignal(ctx context.Context, signals ...os.Signal) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, signals...)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// surviveClosedOutput makes a write to a closed pipe fail with an error, where it would kill the program. It is for
// the commands that must then give messages back. The signal is caught, not ignored, because children would inherit
// the ignoring.
func surviveClosedOutput() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }
