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
	parcelBytes = 96
	slotBytes   = 16
	// maxIdleSlots keeps one burst from pinning a buffer's array for good.
	maxIdleSlots = 64
)

// memory counts the bytes in a node's buffers.
type memory struct {
	limit    int64
	used     atomic.Int64
	shedding sync.Mutex
}

// A buffer holds a subscription's messages, numbered from gone+1.
type buffer struct {
	memory  *memory
	parcels []*parcel
	gone    uint64
	bytes   int
}

func (b *buffer) last() uint64 { return b.gone + uint64(len(b.parcels)) }

func (b *buffer) exceeds(messages, bytes int) bool {
	return len(b.parcels) > messages || b.bytes > bytes
}

func (b *buffer) add(parcels ...*parcel) {
	cost := slotBytes * len(parcels)
	for _, p := range parcels {
		b.bytes += len(p.fields)
		if p.holders.Add(1) == 1 {
			cost += parcelBytes + len(p.fields)
		}
	}
	b.parcels = append(b.parcels, parcels...)
	b.memory.used.Add(int64(cost))
}

// trim removes the oldest message for as long as there is one and more says so.
func (b *buffer) trim(more func(oldest *parcel) bool) {
	all, freed := b.parcels, 0
	for len(b.parcels) > 0 && more(b.parcels[0]) {
		p := b.parcels[0]
		b.parcels[0], b.parcels = nil, b.parcels[1:]
		b.gone++
		b.bytes -= len(p.fields)
		if freed += slotBytes; p.holders.Add(-1) == 0 {
			freed += parcelBytes + len(p.fields)
		}
	}
	if freed == 0 {
		return
	}
	b.memory.used.Add(-int64(freed))
	if len(b.parcels) == 0 {
		if b.parcels = all[:0]; cap(all) > maxIdleSlots {
			b.parcels = nil
		}
	}
}

// shed brings a node that is over its limit well under it, so that the search is
// rare. The tokens that hold most lose first, from their fullest buffers, and a
// subscriber that keeps up loses last.
func (b *Bus) shed() {
	m := &b.memory
	if m.used.Load() <= m.limit {
		return
	}
	m.shedding.Lock()
	defer m.shedding.Unlock()
	if m.used.Load() <= m.limit {
		return
	}
	type holding struct{ total, largest int }
	all := b.subscriptions()
	for m.used.Load() > m.limit-m.limit/8 {
		holdings, most := map[string]holding{}, 0
		for _, s := range all {
			bytes, h := s.bufferedBytes(), holdings[s.route.tokenID]
			holdings[s.route.tokenID] = holding{h.total + bytes, max(h.largest, bytes)}
			most = max(most, h.total+bytes)
		}
		if most == 0 {
			return
		}
		for _, s := range all {
			if h := holdings[s.route.tokenID]; h.total > most*3/4 {
				s.shrink(h.largest * 3 / 4)
			}
		}
	}
}
