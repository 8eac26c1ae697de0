package server_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/raft"
)

// setSchedule sets a schedule that pushes to the queue of its own name.
func (c caller) setSchedule(name, fields string) answer {
	return c.put("/v1/schedules/"+name, fmt.Sprintf(`{%s,"message":{"subject":%q,"payload":1}}`, fields, name))
}

func (c caller) schedule(name string) wire.Schedule {
	c.t.Helper()
	return decode[wire.Schedule](c.get("/v1/schedules/" + name).expect(200))
}

func TestAScheduleIsPausedAndResumed(t *testing.T) {
	c := newProject(t)
	c.setSchedule("held", `"every":"1s","paused":true`).expect(200)
	paused := c.schedule("held")
	equal(t, []bool{paused.Paused, paused.NextAt.IsZero()}, []bool{true, true})
	equal(t, decode[wire.Schedule](c.setSchedule("held", `"every":"1s"`).expect(200)).Paused, false)
	c.take("held?wait=20s").only()
	c.do("DELETE", "/v1/schedules/held", "").expect(204)
}

func TestARefusedRunIsPushedOnceThereIsRoom(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for a schedule's interval")
	}
	c := newProject(t)
	c.policy("full", `{"max_messages":1}`)
	c.push("full", "0")
	due := decode[wire.Schedule](c.setSchedule("full", `"every":"5s"`).expect(200)).NextAt
	eventually(t, "the refusal", func() bool { return c.schedule("full").LastError != nil })
	c.take("full").only()
	equal(t, c.take("full?wait=20s").only().Meta["scheduled-for"], due.String())
	c.do("DELETE", "/v1/schedules/full", "").expect(204)
}

func TestAfterAStepBackSchedulesGoOnByTheCorrectedClock(t *testing.T) {
	if testing.Short() {
		t.Skip("the cluster follows a step of the clocks only after 10 s")
	}
	t.Parallel()
	var ahead atomic.Int64
	ahead.Store(int64(365 * 24 * time.Hour))
	c, _ := lone(t, func(config *raft.Config) {
		config.FS = vfs.NewMem()
		config.Clock = func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
	})
	c.setSchedule("often", `"every":"1s"`).expect(200)
	c.setSchedule("hourly", `"cron":"@hourly"`).expect(200)
	ahead.Store(0)
	eventually(t, "a run by the corrected clock", func() bool {
		last := c.schedule("often").LastAt
		return !last.IsZero() && time.Until(last.Time) < time.Minute
	})
	equal(t, time.Until(c.schedule("hourly").NextAt.Time) < time.Hour+time.Minute, true)
}

func TestAFullDiskRefusesNewSchedules(t *testing.T) {
	t.Parallel()
	c, _ := lone(t, func(config *raft.Config) {
		config.Dir = t.TempDir()
		config.MinFreeDisk = 1 << 62
	})
	eventually(t, "the full disk", func() bool {
		return strings.Contains(c.post("/v1/queues/q/messages", "1").body, string(wire.CodeDiskFull))
	})
	c.setSchedule("new", `"every":"1h"`).refused(wire.CodeDiskFull)
}
