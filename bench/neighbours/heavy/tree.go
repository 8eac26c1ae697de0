package heavy

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/rest"
)

// cancelTree cancels the parent of a deep queue's messages. A worker must get none of them while they are being removed.
func cancelTree(ctx context.Context, s *session) (step, error) {
	count := s.scaled(1_000_000)
	push := rest.Post(fmt.Sprintf("/v1/queues/heavy.parent/messages?children=%d", count), 1)
	push.Key = rand.Text()
	var parent wire.Pushed
	if err := s.call(ctx, push, &parent); err != nil {
		return nil, err
	}
	s.acknowledged.Add(1)
	err := s.fill(ctx, count, func(dst []byte, i int) []byte {
		return fmt.Appendf(small(deepQueue)(dst, i), `,"parent":%q`, parent.ID)
	})
	return func(ctx context.Context) error {
		s.timed("the cancel", func() error { return s.call(ctx, rest.Post("/v1/messages/"+parent.ID+"/cancel", nil), nil) })
		s.removed.Store(s.acknowledged.Load())
		s.timed("all gone", func() error { return s.awaitCancelled(ctx) })
		return ctx.Err()
	}, err
}

// awaitCancelled returns when the deep queue is empty. It fails if a lock gets one of its messages before then.
func (s *session) awaitCancelled(ctx context.Context) error {
	for {
		if err := s.lockExactly(ctx, 0, deepQueue, "max=1000"); err != nil {
			return err
		}
		var queue wire.Queue
		if err := s.call(ctx, rest.Get("/v1/queues/"+deepQueue), &queue); err != nil || queue.Ready == 0 {
			return err
		}
		if err := harness.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}
