package raft

import (
	"testing"
	"time"
)

func TestClusterTime(t *testing.T) {
	const hour = int64(time.Hour / time.Millisecond)
	truth := time.Now().UnixMilli()
	for name, test := range map[string]struct {
		steps func(*clock)
		want  int64
	}{
		"resumes from the median of three": {func(c *clock) { c.steer([]int64{truth + hour, truth, truth - hour}) }, truth},
		"resumes from the earlier of two":  {func(c *clock) { c.steer([]int64{truth + hour, truth}) }, truth},
		"resumes no earlier than the log": {func(c *clock) {
			c.reached(truth)
			c.steer([]int64{truth - hour, truth})
		}, truth},
		"goes on from the last leader": {func(c *clock) {
			c.follow(truth, true)
			c.steer([]int64{truth + hour, truth + hour})
		}, truth},
		"ignores a report that was held up": {func(c *clock) {
			c.follow(truth, true)
			c.follow(truth-hour, true)
		}, truth},
		"prefers a leader to a bystander": {func(c *clock) {
			c.follow(truth-hour, false)
			c.follow(truth, true)
			c.follow(truth+hour, false)
		}, truth},
	} {
		var c clock
		c.start(func() time.Time { return time.Now().Add(5 * time.Hour) })
		if test.steps(&c); c.now() < test.want-hour/10 || c.now() > test.want+hour/10 {
			t.Errorf("%s: off by %s", name, time.Duration(c.now()-test.want)*time.Millisecond)
		}
	}
}

func TestClusterTimeSlewsTowardTheMedian(t *testing.T) {
	c := clock{anchored: true, slewedAt: monotonic() - time.Hour}
	c.steer([]int64{time.Now().UnixMilli()})
	if c.offset != time.Second/slewDivisor {
		t.Fatalf("one step moved it by %s", c.offset)
	}
}
