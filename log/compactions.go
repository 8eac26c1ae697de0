package log

import (
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

// compactionScheduler lets a database run one compaction at a time, as Pebble's own scheduler
// does, but none until it is open. Open waits for any that it starts, and after a
// crash under load that takes seconds.
//
// The scheduler is also the one permit to compact. Its holder calls Done to give it back, and openPebble holds it first.
type compactionScheduler struct {
	// granting is held while the database is called, which takes the database's lock.
	granting sync.Mutex
	db       pebble.DBForCompaction

	// mutex is taken under the database's lock.
	mutex sync.Mutex
	free  bool
	// refused means that a compaction has been turned down since the permit was last offered.
	refused bool
}

func (c *compactionScheduler) Register(_ int, db pebble.DBForCompaction) { c.serve(db) }

func (c *compactionScheduler) Unregister() { c.serve(nil) }

func (c *compactionScheduler) serve(db pebble.DBForCompaction) {
	c.granting.Lock()
	defer c.granting.Unlock()
	c.db = db
}

func (c *compactionScheduler) TrySchedule() (bool, pebble.CompactionGrantHandle) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	granted := c.free
	c.free = false
	c.refused = !granted
	return granted, c
}

// Done offers the permit to a compaction that waits. One that is refused does not ask again.
func (c *compactionScheduler) Done() {
	c.granting.Lock()
	defer c.granting.Unlock()
	for c.db != nil {
		if scheduled := c.db.Schedule(c); scheduled {
			return
		}
		if freed := c.setFree(); freed {
			return
		}
	}
}

// setFree fails if a compaction was refused meanwhile.
func (c *compactionScheduler) setFree() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.free = !c.refused
	c.refused = false
	return c.free
}

func (*compactionScheduler) UpdateGetAllowedWithoutPermission()                {}
func (*compactionScheduler) Started()                                          {}
func (*compactionScheduler) MeasureCPU(pebble.CompactionGoroutineKind)         {}
func (*compactionScheduler) CumulativeStats(pebble.CompactionGrantHandleStats) {}
