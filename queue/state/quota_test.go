package state

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/busq/busq/log/problem"
)

func (r *rig) projectBytes() (bytes int64) {
	r.read(func(v *View) { bytes = v.Projects("", 1).Projects[0].Totals.Bytes })
	return bytes
}

// answerOne stores a queued request, locks it, and answers it with a payload of some size.
func (r *rig) answerOne(bytes int) *problem.Refusal {
	r.do(&Push{Messages: drafts("asked", 1, ""), Request: true})
	locked := r.do(&HandOut{Subjects: []string{"asked"}, Max: 1, Lease: time.Hour}).Messages[0]
	outcome := Outcome{Verdict: Answered, Payload: make([]byte, bytes)}
	return r.do(&Reply{Receipt: r.seal().ReplyTo(locked.ReplyTo), Outcome: outcome}).Refusal
}

func isProjectFull(refusal *problem.Refusal) bool {
	return refusal != nil && refusal.Code == problem.CodeProjectFull
}

func TestAQuotaCountsAnswersUntilTheyAreTrimmed(t *testing.T) {
	r := newRig(t)
	r.do(&LimitProject{MaxBytes: 10_000})
	expect(t, "the first answer is stored", r.answerOne(6000) == nil, true)
	expect(t, "the second answer is refused", isProjectFull(r.answerOne(6000)), true)
	expect(t, "a push is refused", isProjectFull(r.do(&Push{Messages: drafts("q", 1, strings.Repeat("1", 6000))}).Refusal), true)
	r.do(&Purge{Subject: "asked", States: AnyState})
	expect(t, "bytes", r.projectBytes(), 6000)
	r.advance(outcomeTTL + outcomeTrimSlack)
	r.tick()
	expect(t, "bytes a day later", r.projectBytes(), 0)
}

func TestAQuotaCountsSchedules(t *testing.T) {
	r := newRig(t)
	r.do(&LimitProject{MaxBytes: 10_000})
	set := func(name string, bytes int) *problem.Refusal {
		return r.do(hourlySchedule(r, name, drafts("q", 1, strings.Repeat("1", bytes))[0])).Refusal
	}
	expect(t, "the first is stored", set("a", 6000) == nil, true)
	expect(t, "the second is refused", isProjectFull(set("b", 6000)), true)
	expect(t, "the first may grow within the quota", set("a", 9000) == nil, true)
	r.do(&LimitProject{MaxBytes: 1})
	expect(t, "it may shrink above the quota", set("a", 8000) == nil, true)
	r.do(&SetSchedule{Name: "a", Remove: true})
	expect(t, "bytes at the end", r.projectBytes(), 0)
}

func TestRecordsFromFormat2AreCountedOnceWhileTheyChange(t *testing.T) {
	const schedules, answers = 10 * recordsCountedPerCommand, 2 * recordsCountedPerCommand
	r := newRig(t)
	r.format = 2
	name := func(i int) string { return fmt.Sprintf("s%04d", i) }
	for i := range schedules {
		r.do(hourlySchedule(r, name(i), Draft{Subject: "q"}))
	}
	for range answers {
		expect(t, "an old answer is stored", r.answerOne(1000) == nil, true)
	}
	r.do(&Declare{Declaration: Declaration{Subject: "declared"}})
	expect(t, "bytes in format 2", r.projectBytes(), 0)

	// The count has passed the first schedule, and has not reached the last, when these commands change them.
	r.format = 3
	r.do(&SetSchedule{Name: name(0), Remove: true})
	r.do(&SetSchedule{Name: name(schedules - 1), Remove: true})
	r.do(hourlySchedule(r, name(1), drafts("q", 1, "12345")[0]))
	r.do(hourlySchedule(r, name(schedules-2), drafts("q", 1, "12345")[0]))
	expect(t, "a new answer is stored", r.answerOne(1000) == nil, true)
	r.restart()
	r.read(func(v *View) { expect(t, "records are left to count", v.HasUncountedRecords(), true) })
	r.do(&Tick{})
	r.read(func(v *View) { expect(t, "records are left after a tick", v.HasUncountedRecords(), false) })
	if bytes := r.projectBytes(); bytes < (schedules-2)*messageOverheadBytes+(answers+1)*1000 {
		t.Errorf("the project holds only %d bytes", bytes)
	}

	for i := range schedules {
		r.do(&SetSchedule{Name: name(i), Remove: true})
	}
	r.advance(outcomeTTL + outcomeTrimSlack)
	r.tick()
	_, stored := r.tables()
	expect(t, "bytes when only the declaration is left", r.projectBytes(), int64(stored[tableDeclaration]))
}
