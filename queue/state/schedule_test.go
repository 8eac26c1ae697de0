package state

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

var hourly = Timing{Every: time.Hour}

func hourlySchedule(r *rig, name string, message Draft) *SetSchedule {
	return &SetSchedule{Name: name, Timing: hourly, Message: message, NextAt: after(r.now, time.Hour)}
}

func (r *rig) storedSchedule(name string) (schedule Schedule) {
	r.read(func(v *View) { schedule, _ = v.Schedule(name, nil) })
	return schedule
}

// fireDue proposes one Fire for up to limit of the hourly schedules that are due, to be retried after a minute.
func (r *rig) fireDue(limit int) *Result {
	var due []Schedule
	r.read(func(v *View) { due, _, _ = v.DueSchedules(r.now, limit, 1<<20) })
	fire := new(Fire)
	for _, schedule := range due {
		run := schedule.NextAt
		if run > r.now {
			run = schedule.LastAt
		}
		fire.Firings = append(fire.Firings, Firing{
			Name: schedule.Name, Timing: hourly, Due: schedule.AttemptAt(),
			For: run, Next: after(run, time.Hour), ExpiryFrom: run, RetryAt: after(r.now, time.Minute),
		})
	}
	return r.once(fire)
}

func TestARefusedRunIsTriedAgainUntilTheNextIsDue(t *testing.T) {
	r := newRig(t)
	r.do(&SetPolicy{Policy: Policy{Pattern: "q", MaxMessages: new(int64(1))}})
	r.do(&Push{Messages: []Draft{{Subject: "q", Expiry: Never}}})
	r.do(hourlySchedule(r, "s", Draft{Subject: "q"}))
	r.advance(time.Hour)
	expect(t, "refused at first", r.fireDue(1).Refused, 1)
	expect(t, "runs before the retry is due", r.fireDue(1).Count, 0)

	r.do(&Purge{Subject: "q", States: AnyState})
	r.advance(time.Minute)
	r.fireDue(1)
	expect(t, "messages after the retry", r.counts("q").Ready, 1)
	expect(t, "the error after the retry", r.storedSchedule("s").LastError, "")
	r.advance(time.Minute)
	expect(t, "runs after the retry succeeded", r.fireDue(1).Count, 0)

	r.advance(2*time.Hour - 2*time.Minute - time.Second)
	expect(t, "refused just before the next is due", r.fireDue(1).Refused, 1)
	expect(t, "the retry that the next run overtakes", r.storedSchedule("s").RetryAt, 0)
}

func TestAScheduledMessageExpiresFromItsDueTime(t *testing.T) {
	r := newRig(t)
	r.do(hourlySchedule(r, "s", Draft{Subject: "q", Expiry: 10 * time.Minute}))
	r.advance(time.Hour + 4*time.Minute)
	r.fireDue(1)
	taken := r.do(&HandOut{Subjects: []string{"q"}, Max: 1}).Messages
	expect(t, "the expiry of a late run", taken[0].ExpiresAt, after(r.now, 6*time.Minute))

	r.advance(time.Hour + 6*time.Minute)
	expect(t, "runs that were too late", r.fireDue(1).Expired, 1)
	expect(t, "messages", r.counts("q").Ready, 0)
	expect(t, "it says why", strings.HasPrefix(r.storedSchedule("s").LastError, "expired"), true)
}

func TestAPausedScheduleMakesNoRunsAndDoesNotMakeUpForThem(t *testing.T) {
	r := newRig(t)
	r.do(hourlySchedule(r, "s", Draft{Subject: "q"}))
	pause := hourlySchedule(r, "s", Draft{Subject: "q"})
	pause.Paused = true
	expect(t, "the next run while paused", r.do(pause).Schedule.NextAt, 0)
	r.advance(5 * time.Hour)
	expect(t, "runs while paused", r.fireDue(1).Count, 0)
	r.do(hourlySchedule(r, "s", Draft{Subject: "q"}))
	expect(t, "runs on resuming", r.fireDue(1).Count, 0)
	r.advance(time.Hour)
	expect(t, "runs an hour later", r.fireDue(1).Count, 1)
}

func TestTheSchedulesOfAQueueThatIsBehindLetOthersPass(t *testing.T) {
	r := newRig(t)
	for i := range 210 {
		r.do(hourlySchedule(r, fmt.Sprint("behind", i), Draft{Subject: "behind", Entity: "e", IfWaiting: Keep}))
	}
	r.do(hourlySchedule(r, "other", Draft{Subject: "other"}))
	for range 1000 {
		r.do(&Push{Messages: []Draft{{Subject: "behind", Expiry: Never}}})
	}
	r.advance(time.Hour)
	r.once(&Purge{Subject: "behind", States: AnyState})
	r.fireDue(200)
	r.fireDue(200)
	expect(t, "the other queue's messages", r.counts("other").Ready, 1)

	r.tick()
	r.advance(time.Minute)
	expect(t, "runs once the queue has caught up", r.fireDue(300).Count, 210)
}

func TestSettingAScheduleAgainRepairsATimeFromBeforeAStepBack(t *testing.T) {
	r := newRig(t)
	ahead := hourlySchedule(r, "s", Draft{Subject: "q"})
	ahead.NextAt = after(r.now, 365*24*time.Hour)
	r.do(ahead)
	repair := hourlySchedule(r, "s", Draft{Subject: "q"})
	repair.StaleNextAt = ahead.NextAt
	r.do(repair)
	r.advance(time.Hour)
	expect(t, "runs", r.fireDue(1).Count, 1)
	r.do(repair)
	expect(t, "runs after the same command came late", r.fireDue(1).Count, 0)
}
