package load

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/busq/busq/api/client"
)

// A consumer locks messages of one queue, and deletes each batch with its next lock.
type consumer struct {
	client  *client.Client
	subject string
	options client.LockOptions
	// deletesApart makes the delete a call of its own, beside the lock. The client can merge only such calls.
	deletesApart bool

	// held are the receipts of the latest batch.
	held     []string
	deleting errgroup.Group
}

func (c *consumer) get(ctx context.Context) ([][]byte, error) {
	messages, err := c.deleteAndLock(ctx)
	if err != nil {
		return nil, err
	}
	payloads := make([][]byte, len(messages))
	c.held = make([]string, len(messages))
	for i := range messages {
		payloads[i] = messages[i].Payload
		c.held[i] = messages[i].Receipt
	}
	return payloads, nil
}

func (c *consumer) deleteAndLock(ctx context.Context) ([]client.Message, error) {
	if !c.deletesApart {
		messages, failed, err := c.client.DeleteAndLock(ctx, c.held, c.subject, c.options)
		if len(failed) > 0 {
			return nil, fmt.Errorf("%d locks were lost", len(failed))
		}
		return messages, err
	}
	if err := c.deleting.Wait(); err != nil {
		return nil, err
	}
	if held := c.held; len(held) > 0 {
		c.deleting.Go(func() error { return c.client.Delete(ctx, held...) })
	}
	return c.client.Lock(ctx, c.subject, c.options)
}

// finish repeats the last delete, which the end of the run may have cut short.
func (c *consumer) finish(ctx context.Context) error {
	if err := c.deleting.Wait(); err != nil && !errors.Is(err, context.Canceled) {
		return err
	}
	if len(c.held) == 0 {
		return nil
	}
	return c.client.Delete(ctx, c.held...)
}
