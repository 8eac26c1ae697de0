package heavy

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness/rest"
)

const (
	everyQueue = "heavy.>"
	// smallCallers is how many callers make small calls side by side, so that the calls share commits.
	smallCallers = 64
)

// A ledger says how many messages the load's queues must hold.
type ledger struct {
	acknowledged atomic.Int64
	// uncertain counts the messages of pushes that were not answered, which may be stored or not.
	uncertain atomic.Int64
	// removed counts the messages that a caller took or deleted, that a purge reported, or whose expiry has passed.
	removed atomic.Int64
}

// balance compares the ledger with the number of messages that the queues hold.
func (l *ledger) balance(held int64) Result {
	acknowledged := l.acknowledged.Load()
	owed := acknowledged - l.removed.Load()
	return Result{Acknowledged: acknowledged, Lost: max(owed-held, 0), Surplus: max(held-owed-l.uncertain.Load(), 0)}
}

// push sends a body that holds count messages, and enters them in the ledger.
func (s *session) push(ctx context.Context, path, key string, body []byte, count int) error {
	request := rest.Post(path, body)
	request.Key = key
	err := s.call(ctx, request, nil)
	if err == nil {
		s.acknowledged.Add(int64(count))
	} else {
		s.uncertain.Add(int64(count))
	}
	return err
}

func (s *session) pushOne(ctx context.Context, subject, options string) error {
	return s.push(ctx, "/v1/queues/"+subject+"/messages?"+options, "", []byte("1"), 1)
}

func (s *session) purge(ctx context.Context, subject string) error {
	var purged wire.Purged
	err := s.call(ctx, rest.Delete("/v1/queues/"+subject+"?state=all"), &purged)
	s.removed.Add(purged.Deleted)
	return err
}

// audit counts what the load's queues hold, and returns the load's result.
func (s *session) audit(ctx context.Context) (Result, error) {
	var page wire.QueuePage
	if err := s.call(ctx, rest.Get("/v1/queues?max=1&pattern="+everyQueue), &page); err != nil {
		return Result{}, fmt.Errorf("counting what is left: %w", err)
	}
	result := s.balance(page.Totals.Ready + page.Totals.Locked + page.Totals.Delayed + page.Totals.Dead)
	s.mu.Lock()
	defer s.mu.Unlock()
	result.Refused = s.refused.Load()
	result.Failed = s.failed
	result.Failure = s.failure
	result.Figures = s.figures
	return result, nil
}

func (s *session) cleanUp(ctx context.Context) error {
	err := each(ctx, smallCallers, len(s.leftovers), func(ctx context.Context, i int) error {
		return s.call(ctx, rest.Delete(s.leftovers[i]), nil)
	})
	for err == nil {
		var page wire.QueuePage
		err = s.call(ctx, rest.Get("/v1/queues?max=1000&pattern="+everyQueue), &page)
		if err != nil || len(page.Queues) == 0 {
			break
		}
		err = each(ctx, smallCallers, len(page.Queues), func(ctx context.Context, i int) error {
			return s.purge(ctx, page.Queues[i].Subject)
		})
	}
	return err
}
