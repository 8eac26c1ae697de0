package bus

import (
	"sync"
	"sync/atomic"
)

const (
	// A subscription's buffer drops its oldest message past either of these.
	maxBufferedMessages = 10_000
	maxBufferedBytes    = 16 << 20
	// maxNodeBufferedBytes bounds all of a node's buffers together. A message that
	// several hold counts once.
	maxNodeBufferedBytes = 256 << 20

	// What holding a message costs beside its JSON: once, and in each buffer.
	messageOverheadBytes = 96
	slotBytes            = 16
	// maxIdleSlots keeps one burst from pinning a buffer's array for good.
	maxIdleSlots = 64
)

// bufferUsage counts the bytes in a node's buffers.
type bufferUsage struct {
	limit    int64
	used     atomic.Int64
	shedding sync.Mutex
}

// A buffer holds a subscription's messages, numbered from gone+1.
type buffer struct {
	usage    *bufferUsage
	messages []*bufferedMessage
	removed  uint64
	bytes    int
}

func (b *buffer) last() uint64 { return b.removed + uint64(len(b.messages)) }

func (b *buffer) exceeds(messages, bytes int) bool {
	return len(b.messages) > messages || b.bytes > bytes
}

func (b *buffer) add(messages ...*bufferedMessage) {
	cost := slotBytes * len(messages)
	for _, p := range messages {
		b.bytes += len(p.fields)
		if p.refs.Add(1) == 1 {
			cost += messageOverheadBytes + len(p.fields)
		}
	}
	b.messages = append(b.messages, messages...)
	b.usage.used.Add(int64(cost))
}

// trim removes the oldest message for as long as there is one and more says so.
func (b *buffer) trim(more func(oldest *bufferedMessage) bool) {
	all, freed := b.messages, 0
	for len(b.messages) > 0 && more(b.messages[0]) {
		p := b.messages[0]
		b.messages[0], b.messages = nil, b.messages[1:]
		b.removed++
		b.bytes -= len(p.fields)
		if freed += slotBytes; p.refs.Add(-1) == 0 {
			freed += messageOverheadBytes + len(p.fields)
		}
	}
	if freed == 0 {
		return
	}
	b.usage.used.Add(-int64(freed))
	if len(b.messages) == 0 {
		if b.messages = all[:0]; cap(all) > maxIdleSlots {
			b.messages = nil
		}
	}
}

// shed brings a node that is over its limit well under it, so that the search is
// rare. The tokens that hold most lose first, from their fullest buffers, and a
// subscriber that keeps up loses last.
func (b *Bus) shed() {
	m := &b.usage
	if m.used.Load() <= m.limit {
		return
	}
	m.shedding.Lock()
	defer m.shedding.Unlock()
	if m.used.Load() <= m.limit {
		return
	}
	type tokenUsage struct{ total, largest int }
	all := b.subscriptions()
	for m.used.Load() > m.limit-m.limit/8 {
		byToken, most := map[string]tokenUsage{}, 0
		for _, s := range all {
			bytes, h := s.bufferedBytes(), byToken[s.route.tokenID]
			byToken[s.route.tokenID] = tokenUsage{h.total + bytes, max(h.largest, bytes)}
			most = max(most, h.total+bytes)
		}
		if most == 0 {
			return
		}
		for _, s := range all {
			if h := byToken[s.route.tokenID]; h.total > most*3/4 {
				s.shrink(h.largest * 3 / 4)
			}
		}
	}
}
