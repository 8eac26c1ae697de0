package bulk

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/cmd/busq/internal/words"
)

const (
	// TakeLease is the lease of the messages that Take is writing. It is extended while the output is slow, so it is
	// only how long they stay hidden if the program is killed.
	TakeLease = 30 * time.Second
	// settleInterval is how often Take deletes what a slow reader has read, and extends the locks of the rest.
	settleInterval = time.Second
)

// Take writes the text of each locked message, and deletes the messages that have arrived. It gives the others back to
// their queues without spending an attempt. It returns how many arrived.
//
// If the program is killed in between, a message is both written and still in its queue. It is never in neither place.
func Take(ctx context.Context, c *client.Client, output Output, messages []client.Message, texts [][]byte) (int, error) {
	receipts := receiptsOf(messages)
	// Ctrl-C stops the writing, but not the calls that settle the messages.
	settling := context.WithoutCancel(ctx)
	writing, stopWriting := context.WithCancelCause(ctx)
	defer stopWriting(nil)

	var arrived atomic.Int64
	deleted := 0
	deleteArrived := func() error {
		end := int(arrived.Load())
		if end == deleted {
			return nil
		}
		if err := c.Delete(settling, receipts[deleted:end]...); err != nil {
			return fmt.Errorf("%w\n%s had been written, and may be handed out again", err, words.Count(end-deleted, "message"))
		}
		deleted = end
		return nil
	}
	stopSettling := every(settling, settleInterval, func(context.Context) {
		err := deleteArrived()
		if err == nil && deleted < len(receipts) {
			_, err = c.Extend(settling, TakeLease, receipts[deleted:]...)
		}
		if err != nil {
			stopWriting(err)
		}
	})
	writeErr := output.deliver(writing, texts, func(n int) { arrived.Add(int64(n)) })
	stopSettling()
	deleteErr := deleteArrived()
	return int(arrived.Load()), errors.Join(writeErr, deleteErr, GiveBack(ctx, c, messages[arrived.Load():]))
}

// GiveBack makes locked messages ready again, in their old places and without spending an attempt. It does so even if
// ctx has ended. A lock that was lost already is no error.
func GiveBack(ctx context.Context, c *client.Client, messages []client.Message) error {
	if len(messages) == 0 {
		return nil
	}
	options := client.ReleaseOptions{Delay: new(time.Duration(0)), Uncounted: true}
	err := c.Release(context.WithoutCancel(ctx), options, receiptsOf(messages)...)
	if err == nil || errors.Is(err, client.ErrLockLost) {
		return nil
	}
	return fmt.Errorf("%w\n%s will be ready again when the lease ends", err, words.Count(len(messages), "message"))
}

func receiptsOf(messages []client.Message) []string {
	receipts := make([]string, len(messages))
	for i, message := range messages {
		receipts[i] = message.Receipt
	}
	return receipts
}
