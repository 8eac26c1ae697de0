package library

import (
	"context"
)

// Await waits for one of the library's futures, which may never be answered once
// it has shut down (hashicorp/raft#498).
func Await(ctx context.Context, future interface{ Error() error }) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
