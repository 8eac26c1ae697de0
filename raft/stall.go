package raft

import (
	"sync/atomic"
	"time"
)

// stallLimit is how long the disk may keep the log or the state waiting before a
// leader gives way. The library would go on sending heartbeats for ever.
const stallLimit = 3 * time.Second

var processStart = time.Now()

// monotonic is the time since the process started, whatever the wall clock does.
func monotonic() time.Duration { return time.Since(processStart) }

// A stallMeter times the first of the waits that are under way.
type stallMeter struct{ since atomic.Int64 }

func (m *stallMeter) begin() (first bool) { return m.since.CompareAndSwap(0, int64(monotonic())) }

func (m *stallMeter) end(first bool) {
	if first {
		m.since.Store(0)
	}
}

func (m *stallMeter) stalled() bool {
	since := m.since.Load()
	return since != 0 && monotonic()-time.Duration(since) > stallLimit
}

func (n *Node) stalled() bool { return n.store.waits.stalled() || n.fsm.waits.stalled() }
