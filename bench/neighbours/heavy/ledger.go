package heavy

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/busq/busq/api/wire"
)

const (
	everyQueue = "heavy.>"
	// smallCallers make small calls side by side, so that they share commits.
	smallCallers = 64
)

// The books say how many messages the load's queues must hold.
type books struct {
	acknowledged atomic.Int64
	// uncertain counts the messages of pushes that were not answered, which may be stored or not.
	uncertain atomic.Int64
	// removed counts those that a caller took, that a purge reported, or whose expiry has passed.
	removed atomic.Int64
}

// balance compares the books with the number of messages that the queues hold.
func (b *books) balance(held int64) Result {
	acknowledged := b.acknowledged.Load()
	owed := acknowledged - b.removed.Load()
	return Result{Acknowledged: acknowledged, Lost: max(owed-held, 0), Surplus: max(held-owed-b.uncertain.Load(), 0)}
}

// push sends a body that holds count messages, and enters them in the books.
func (t *trial) push(ctx context.Context, path, key string, body []byte, count int) error {
	err := t.callWithKey(ctx, http.MethodPost, path, key, body, discard)
	if err == nil {
		t.acknowledged.Add(int64(count))
	} else {
		t.uncertain.Add(int64(count))
	}
	return err
}

func (t *trial) pushOne(ctx context.Context, subject, options string) error {
	return t.push(ctx, "/v1/queues/"+subject+"/messages?"+options, "", []byte("1"), 1)
}

func (t *trial) purge(ctx context.Context, subject string) error {
	var purged wire.Purged
	err := t.call(ctx, http.MethodDelete, "/v1/queues/"+subject+"?state=all", nil, decode(&purged))
	t.removed.Add(purged.Deleted)
	return err
}

func (t *trial) audit(ctx context.Context) (Result, error) {
	var page wire.QueuePage
	if err := t.call(ctx, http.MethodGet, "/v1/queues?max=1&pattern="+everyQueue, nil, decode(&page)); err != nil {
		return Result{}, fmt.Errorf("counting what is left: %w", err)
	}
	result := t.balance(page.Totals.Ready + page.Totals.Locked + page.Totals.Delayed + page.Totals.Dead)
	t.mu.Lock()
	defer t.mu.Unlock()
	result.Refused, result.Failed, result.Failure, result.Figures = t.refused.Load(), t.failed, t.failure, t.figures
	return result, nil
}

func (t *trial) cleanUp(ctx context.Context) error {
	err := each(ctx, smallCallers, len(t.leftovers), func(ctx context.Context, i int) error {
		return t.call(ctx, http.MethodDelete, t.leftovers[i], nil, discard)
	})
	for err == nil {
		var page wire.QueuePage
		if err = t.call(ctx, http.MethodGet, "/v1/queues?max=1000&pattern="+everyQueue, nil, decode(&page)); err != nil || len(page.Queues) == 0 {
			break
		}
		err = each(ctx, smallCallers, len(page.Queues), func(ctx context.Context, i int) error { return t.purge(ctx, page.Queues[i].Subject) })
	}
	return err
}
