package mqtt

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/busq/busq/api/wire"
)

const (
	// maxInboxBytes bounds the messages that have been read and are not yet being pushed. Past it the bridge stops reading.
	maxInboxBytes = 16 << 20
	// maxBatchBytes bounds a push of several messages, well within the limit on a call's body.
	maxBatchBytes = 1 << 20
	// overheadBytes is about what a message takes beside its topic and payload.
	overheadBytes = 256
)

// An inbox passes messages from the broker's connection to the goroutine that pushes them, in order.
type inbox struct {
	mutex    sync.Mutex
	messages []publication
	bytes    int
	// added wakes the goroutine that pushes.
	added chan struct{}
	// taken is closed and replaced whenever messages are taken.
	taken chan struct{}
}

func newInbox() *inbox { return &inbox{added: make(chan struct{}, 1), taken: make(chan struct{})} }

func sizeOf(message publication) int {
	return len(message.topic) + len(message.payload) + overheadBytes
}

// add never blocks, since Paho would go on reading into a buffer of its own. The socket waits for room instead.
func (b *inbox) add(message publication) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	message.receivedAt = time.Now()
	b.messages = append(b.messages, message)
	b.bytes += sizeOf(message)
	select {
	case b.added <- struct{}{}:
	default:
	}
}

// waitUntilAtMost waits until the inbox holds at most that many bytes.
func (b *inbox) waitUntilAtMost(ctx context.Context, bytes int) error {
	for {
		b.mutex.Lock()
		held := b.bytes
		taken := b.taken
		b.mutex.Unlock()
		if held <= bytes {
			return nil
		}
		select {
		case <-taken:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// take removes as many of the oldest messages as fit in one push. There may be none.
func (b *inbox) take() []publication {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	count := 0
	bytes := 0
	for _, message := range b.messages {
		if count == wire.MaxBatch || count > 0 && bytes+sizeOf(message) > maxBatchBytes {
			break
		}
		count++
		bytes += sizeOf(message)
	}
	batch := slices.Clone(b.messages[:count])
	clear(b.messages[:count])
	b.messages = b.messages[count:]
	b.bytes -= bytes
	close(b.taken)
	b.taken = make(chan struct{})
	return batch
}
