package bus

import (
	"sync"
	"sync/atomic"
)

const (
	// A subscription's buffer drops its oldest message when it passes either of these.
	maxBufferedMessages = 10_000
	maxBufferedBytes    = 16 << 20
	// maxNodeBufferedBytes bounds all of a node's buffers together. A message that is in several buffers counts once.
	maxNodeBufferedBytes = 256 << 20

	// Beside its JSON, a message costs messageOverheadBytes once, and slotBytes in each buffer that holds it.
	messageOverheadBytes = 96
	slotBytes            = 16
	// maxIdleSlots is the largest array that an empty buffer keeps, so that one burst does not hold memory for ever.
	maxIdleSlots = 64
)

// bufferUsage counts the bytes in a node's buffers.
type bufferUsage struct {
	limit    int64
	used     atomic.Int64
	shedding sync.Mutex
}

// A buffer holds a subscription's messages. They are numbered in order of arrival, so the first has the number removed+1.
type buffer struct {
	usage    *bufferUsage
	messages []*bufferedMessage
	removed  uint64
	bytes    int
}

// last returns the number of the newest message that was ever added.
func (b *buffer) last() uint64 { return b.removed + uint64(len(b.messages)) }

// after returns the messages whose numbers are above a cursor, which must not be above last.
func (b *buffer) after(cursor uint64) []*bufferedMessage {
	return b.messages[max(cursor, b.removed)-b.removed:]
}

func (b *buffer) sizeAfter(cursor uint64) (messages, bytes int) {
	for _, m := range b.after(cursor) {
		messages++
		bytes += len(m.fields)
	}
	return messages, bytes
}

func (b *buffer) exceeds(messages, bytes int) bool {
	return len(b.messages) > messages || b.bytes > bytes
}

func (b *buffer) add(messages ...*bufferedMessage) {
	cost := slotBytes * len(messages)
	for _, m := range messages {
		b.bytes += len(m.fields)
		if holders := m.holders.Add(1); holders == 1 {
			cost += messageOverheadBytes + len(m.fields)
		}
	}
	b.messages = append(b.messages, messages...)
	b.usage.used.Add(int64(cost))
}

// forget accounts for a message that is leaving the buffer. It returns the bytes to take off the node's usage.
func (b *buffer) forget(m *bufferedMessage) (freed int) {
	b.bytes -= len(m.fields)
	if holders := m.holders.Add(-1); holders > 0 {
		return slotBytes
	}
	return slotBytes + messageOverheadBytes + len(m.fields)
}

// trim removes the oldest message for as long as there is one and shouldRemove returns true.
func (b *buffer) trim(shouldRemove func(oldest *bufferedMessage) bool) {
	original := b.messages
	freed := 0
	for len(b.messages) > 0 && shouldRemove(b.messages[0]) {
		freed += b.forget(b.messages[0])
		b.messages[0] = nil
		b.messages = b.messages[1:]
		b.removed++
	}
	if freed == 0 {
		return
	}
	b.usage.used.Add(-int64(freed))
	if len(b.messages) == 0 && cap(original) > maxIdleSlots {
		b.messages = nil
	} else if len(b.messages) == 0 {
		b.messages = original[:0]
	}
}

func (b *buffer) removeAll() { b.trim(func(*bufferedMessage) bool { return true }) }

// removeIf takes messages out as if they had never been added. It renumbers the rest, so no poll may have read the buffer.
func (b *buffer) removeIf(shouldRemove func(*bufferedMessage) bool) {
	var kept []*bufferedMessage
	for _, m := range b.messages {
		if shouldRemove(m) {
			b.usage.used.Add(-int64(b.forget(m)))
		} else {
			kept = append(kept, m)
		}
	}
	b.messages = kept
}

// shed drops messages if the node's buffers are over their limit. It goes well under the limit, so that it is rarely
// needed. The tokens that hold most lose first, from their fullest buffers, so a subscriber that keeps up loses last.
func (b *Bus) shed() {
	usage := &b.usage
	if usage.used.Load() <= usage.limit {
		return
	}
	usage.shedding.Lock()
	defer usage.shedding.Unlock()
	if usage.used.Load() <= usage.limit {
		return
	}
	type tokenUsage struct{ total, largestBuffer int }
	all := b.subscriptions()
	for usage.used.Load() > usage.limit-usage.limit/8 {
		byToken := map[string]tokenUsage{}
		largestTotal := 0
		for _, s := range all {
			bytes := s.bufferedBytes()
			token := byToken[s.destination.tokenID]
			token.total += bytes
			token.largestBuffer = max(token.largestBuffer, bytes)
			byToken[s.destination.tokenID] = token
			largestTotal = max(largestTotal, token.total)
		}
		if largestTotal == 0 {
			return
		}
		for _, s := range all {
			if token := byToken[s.destination.tokenID]; token.total > largestTotal*3/4 {
				s.shrink(token.largestBuffer * 3 / 4)
			}
		}
	}
}
