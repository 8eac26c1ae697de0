package main

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness/rest"
)

const (
	// installSpan is more than twice as long as the link between nodes may be idle.
	installSpan = 11 * time.Second
	// ballastBytes are more than a simulated machine's log keeps.
	ballastBytes, ballastMessageBytes = 3 << 20, 192 << 10
)

// holdInstall empties the victim when only a snapshot can rebuild it, and stalls its disk in the middle of that.
func holdInstall(ctx context.Context, s injection) (func() error, error) {
	if err := errors.Join(s.outgrowLog(ctx), s.victim.Empty()); err != nil {
		return nil, err
	}
	var until atomic.Pointer[time.Time]
	remove := s.victim.machine().Disk.Intercept(func(powered context.Context, op errorfs.Op) error {
		// The folder state-1 holds the empty state that the node starts with, so the snapshot goes into state-2.
		if op.Kind == errorfs.OpCreate && strings.Contains(op.Path, "/state-2/") && strings.HasSuffix(op.Path, ".sst") {
			until.CompareAndSwap(nil, new(time.Now().Add(installSpan)))
			wait(powered, time.Until(*until.Load()))
		}
		return nil
	})
	err := errors.Join(restart(s.victim), s.awaitSupervised(ctx, func(context.Context) error {
		if until.Load() == nil {
			return errors.New("no snapshot has arrived")
		}
		return nil
	}))
	return infallible(func() {
		wait(ctx, time.Until(*until.Load()))
		remove()
	}), err
}

// outgrowLog writes so much that every node truncates its log, and leaves none of it in the state.
func (c *cluster) outgrowLog(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, recoveryTimeout)
	defer cancel()
	payload := []byte(strconv.Quote(strings.Repeat("x", ballastMessageBytes)))
	for range ballastBytes / ballastMessageBytes {
		push := rest.Post("/v1/queues", wire.Batch{Messages: []wire.Draft{{Subject: "ballast", Payload: payload}}})
		push.Key = rand.Text()
		if err := c.api.Retry(ctx, urls(c.members()), push, nil); err != nil {
			return err
		}
		wait(ctx, 100*time.Millisecond) // The nodes truncate their logs in the background.
	}
	return c.api.Retry(ctx, urls(c.members()), rest.Delete("/v1/queues/ballast?state=all"), nil)
}
