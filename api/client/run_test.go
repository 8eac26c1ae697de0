//go:build unix

package client_test

import (
	"context"
	"syscall"
	"testing"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

// This test is not parallel, since it signals the whole process.
func TestRunFinishesItsJobAfterSIGTERM(t *testing.T) {
	ctx := bounded(t)
	c := connect(t, client.Config{})
	push(ctx, t, c, "jobs", 1)
	check(t, c.Run(ctx, "jobs", client.WorkOptions{}, func(ctx context.Context, _ client.Message) error {
		if err := syscall.Kill(syscall.Getpid(), syscall.SIGTERM); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(100 * time.Millisecond):
		}
		return ctx.Err()
	}))
	check(t, ctx.Err())
	equal(t, len(must(c.Peek(ctx, "jobs", wire.StateAll, client.Page{}))(t).Messages), 0)
}

func TestRunFailsWithABadToken(t *testing.T) {
	c := connect(t, client.Config{Token: "not a token"})
	wantError(t, c.Run(bounded(t), "jobs", client.WorkOptions{}, nil), client.ErrUnauthorized)
}
