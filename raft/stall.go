package raft

import (
	"sync"
	"time"
)

// stallLimit is how long the disk may keep the log or the state waiting before a
// leader gives way. The library would go on sending heartbeats for ever.
const stallLimit = 3 * time.Second

var processStart = time.Now()

// monotonic is the time since the process started, whatever the wall clock does.
func monotonic() time.Duration { return time.Since(processStart) }

// A stallMeter times waits for one thing, so that any that ends shows progress.
type stallMeter struct {
	mutex   sync.Mutex
	waiting int
	since   time.Duration
}

func (m *stallMeter) begin() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.waiting++; m.waiting == 1 {
		m.since = monotonic()
	}
}

func (m *stallMeter) end() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.waiting--; m.waiting > 0 {
		m.since = monotonic()
	}
}

func (m *stallMeter) stalled() bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.waiting > 0 && monotonic()-m.since > stallLimit
}

// What a node can be stalled by.
const (
	stalledOnDisk  = "the disk is not answering"
	stalledOnApply = "applying the log is taking too long, though the log's disk answers"
)

// stall says what has held this node up for longer than stallLimit, or is empty.
func (n *Node) stall() string {
	switch {
	case n.store.appending.stalled() || n.store.syncing.stalled():
		return stalledOnDisk
	case n.fsm.applying.stalled():
		return stalledOnApply
	default:
		return ""
	}
}

func (n *Node) stalled() bool { return n.stall() != "" }
