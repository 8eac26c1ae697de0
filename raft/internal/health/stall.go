package health

import (
	"sync"
	"time"
)

// StallLimit is how long the disk may keep the log or the state waiting before a
// leader gives way. The library would go on sending heartbeats for ever.
const StallLimit = 3 * time.Second

var processStart = time.Now()

// Monotonic is the time since the process started, whatever the wall clock does.
func Monotonic() time.Duration { return time.Since(processStart) }

// A StallMeter times waits for one thing, so that any that ends shows progress.
type StallMeter struct {
	mutex   sync.Mutex
	waiting int
	since   time.Duration
}

func (m *StallMeter) Begin() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.waiting++
	if m.waiting == 1 {
		m.since = Monotonic()
	}
}

func (m *StallMeter) End() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.waiting--
	if m.waiting > 0 {
		m.since = Monotonic()
	}
}

func (m *StallMeter) Stalled() bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.waiting > 0 && Monotonic()-m.since > StallLimit
}
