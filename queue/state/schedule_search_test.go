package state

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

func TestASearchOfSchedulesGoesOnPastItsBound(t *testing.T) {
	r := newRig(t)
	set := func(name, subject string) {
		r.do(&SetSchedule{Name: name, Timing: Timing{Every: time.Hour}, Message: drafts(subject, 1, "1")[0], NextAt: r.now + 1})
	}
	for n := range maxScheduleScan {
		set(fmt.Sprintf("filler.%d", n), "jobs")
	}
	set("reports.Nightly", "reports")
	set("sweep.nightly", "jobs")
	for search, want := range map[ScheduleSearch][]string{
		{Text: "NIGHT"}:                  {"reports.Nightly", "sweep.nightly"},
		{Subject: "reports"}:             {"reports.Nightly"},
		{Text: "night", Subject: "jobs"}: {"sweep.nightly"},
	} {
		var names []string
		reads := 0
		for after := ""; reads == 0 || after != ""; reads++ {
			var page Schedules
			r.read(func(v *View) { page = v.SearchSchedules(search, after, 1, nil) })
			for _, schedule := range page.Schedules {
				names = append(names, schedule.Name)
			}
			after = page.Next
		}
		if !slices.Equal(names, want) || reads != 1+len(want) {
			t.Errorf("%+v found %v in %d reads, want %v after one empty page", search, names, reads, want)
		}
	}
}
