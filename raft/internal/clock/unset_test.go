package clock

import (
	"testing"
	"testing/synctest"
	"time"
)

// A lone node on a machine with no clock battery is off for an hour, and starts before a time server has set its clock.
func TestAMachineThatStartsWithItsClockBehindCountsItsOutage(t *testing.T) {
	stoppedAt := time.Date(2030, 6, 1, 0, 0, 0, 0, time.UTC)
	for name, test := range map[string]struct {
		wallAtStart time.Time
		// excess is how much more time is counted than has passed.
		excess time.Duration
	}{
		"in 1970":                     {wallAtStart: time.Unix(5, 0)},
		"when its system was built":   {wallAtStart: time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)},
		"when it last saved the time": {wallAtStart: stoppedAt.Add(-time.Minute), excess: time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			startedAt := time.Now()
			wallAtStart := test.wallAtStart
			wall := func() time.Time { return wallAtStart.Add(time.Since(startedAt)) }
			c := New(wall)
			c.Applied(stoppedAt.UnixMilli(), 0)
			var skew int64
			follow := func(seconds int) {
				for range seconds {
					c.Steer([]int64{wall().UnixMilli()})
					if step := c.Watch([]int64{wall().UnixMilli()}, 1); step > 0 {
						c.Advance(step)
					} else if step < 0 {
						skew -= step.Milliseconds()
						c.Applied(0, skew)
					}
					time.Sleep(time.Second)
				}
			}
			follow(60)
			wallAtStart = stoppedAt.Add(time.Hour)
			follow(11 * 60)

			now, _ := c.Now()
			if excess := time.UnixMilli(now).Sub(wall()); (excess - test.excess).Abs() > time.Second {
				t.Errorf("%s: cluster time has counted %s too much, want %s", name, excess, test.excess)
			}
			if shown := time.UnixMilli(now - skew); shown.Sub(wall()).Abs() > time.Second {
				t.Errorf("%s: the cluster shows %s at %s", name, shown, wall())
			}
		})
	}
}
