package raft

import (
	"slices"
	"sync"
	"time"
)

// slewDivisor makes cluster time run at most 0.2% fast or slow.
const slewDivisor = 500

// A clock keeps cluster time as an offset from the monotonic clock.
//
// Followers take it from the leader's reports, so a new leader goes on from the
// old one's time whatever its wall clock says. Wall clocks count only when no
// node has the time, after an outage of them all, and as a target to slew toward.
type clock struct {
	wall func() time.Time

	mutex    sync.Mutex
	offset   time.Duration
	anchored bool
	slewedAt time.Duration
	// floor is the time of the last entry applied.
	floor int64
}

func (c *clock) start(wall func() time.Time) { c.wall, c.slewedAt = wall, monotonic() }

func (c *clock) now() int64 {
	now, _ := c.read()
	return now
}

func (c *clock) read() (now int64, anchored bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !c.anchored {
		return max(c.wall().UnixMilli(), c.floor), false
	}
	return max((monotonic() + c.offset).Milliseconds(), c.floor), true
}

func offsetOf(unixMilli int64) time.Duration {
	return time.Duration(unixMilli)*time.Millisecond - monotonic()
}

// reached notes an applied entry's time, which the present cannot be before.
func (c *clock) reached(entryTime int64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.floor = entryTime; c.anchored {
		c.offset = max(c.offset, offsetOf(entryTime))
	}
}

// follow takes the time from the leader, or from any node if this one has none. A
// report that was held up reads early, so the clock goes back no faster than it slews.
func (c *clock) follow(reported int64, fromLeader bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !c.anchored {
		c.offset, c.anchored = offsetOf(reported), true
	} else if fromLeader {
		c.offset = max(offsetOf(reported), c.offset-c.allowance())
	}
}

// allowance is how far the clock may be moved for the time that has passed.
func (c *clock) allowance() time.Duration {
	now := monotonic()
	passed := min(now-c.slewedAt, time.Second)
	c.slewedAt = now
	return passed / slewDivisor
}

// steer is for a leader that knows a majority's wall clocks, its own included. It
// slews toward their median, or starts from it if nobody had the time.
func (c *clock) steer(walls []int64) {
	slices.Sort(walls)
	earlier, later := offsetOf(walls[(len(walls)-1)/2]), offsetOf(walls[len(walls)/2])
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !c.anchored {
		c.offset, c.anchored = max(earlier, offsetOf(c.floor)), true
	}
	// Of two middle clocks either may be the right one, so anywhere between will do.
	target, step := min(max(c.offset, earlier), later), c.allowance()
	c.offset = min(max(target, c.offset-step), c.offset+step)
}
