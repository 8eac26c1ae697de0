package link

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/cmd/busq/internal/relay"
)

const (
	// housekeepingEvery is longer than a lock's long-poll, after which a lane has learned that its last run was deleted. It
	// is short enough to renew the requests' leases in time.
	housekeepingEvery = requestLease / 2
	// statusCalls is how many calls for a status are made at once.
	statusCalls = 16
)

// keepHouse renews the locks of the requests that wait for answers. It also removes from the ledger what has left the source
// by other means than the link's delete, such as a purge, an expiry or a restore. No run would ever find that again.
func (c *carrier) keepHouse(ctx context.Context) {
	var seenBefore map[string]bool
	for relay.Sleep(ctx, housekeepingEvery) == nil {
		if receipts := slices.Collect(maps.Keys(c.awaitedRequests())); len(receipts) > 0 {
			_, _ = c.source.Extend(ctx, requestLease, receipts...)
		}
		seen := c.idleEntries()
		var lingering []string
		for id := range seen {
			if seenBefore[id] {
				lingering = append(lingering, id)
			}
		}
		seenBefore = seen
		c.forgetGone(ctx, lingering)
	}
}

// idleEntries returns the ids in the ledger for which no answer is awaited.
func (c *carrier) idleEntries() map[string]bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	ids := map[string]bool{}
	if c.ledger == nil {
		return ids
	}
	for id := range c.ledger.Stored {
		ids[id] = true
	}
	for id := range c.ledger.Asked {
		if !c.awaited[id] {
			ids[id] = true
		}
	}
	return ids
}

// forgetGone removes from the ledger those of some messages that the source no longer has.
func (c *carrier) forgetGone(ctx context.Context, ids []string) {
	var goneMu sync.Mutex
	var gone []string
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(statusCalls)
	for _, id := range ids {
		calls.Go(func() error {
			status, err := c.source.Status(ctx, id, client.StatusOptions{})
			if err != nil && !errors.Is(err, client.ErrNotFound) {
				return err
			}
			if err != nil || status.State.Ended() {
				goneMu.Lock()
				defer goneMu.Unlock()
				gone = append(gone, id)
			}
			return nil
		})
	}
	_ = calls.Wait() // After a failure, the next round asks again.

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ledger == nil || len(gone) == 0 {
		return
	}
	c.generation++
	for _, id := range gone {
		c.ledger.forget(id)
	}
}
