package state

import (
	"strings"

	"github.com/busq/busq/bus/subject"
)

// maxScheduleScan bounds the schedules that one search looks at.
const maxScheduleScan = 8192

// A ScheduleSearch chooses schedules. An empty field chooses them all.
type ScheduleSearch struct {
	// Text is a part of the name, in any case.
	Text string
	// Subject is the queue that the schedule pushes to.
	Subject string
}

// SearchSchedules is Schedules for those that a search chooses. Its page may be short, or empty, although another follows.
func (v *View) SearchSchedules(search ScheduleSearch, after string, limit int, send subject.Limit) (page Schedules) {
	text := strings.ToLower(search.Text)
	var found []scheduleRecord
	looked := 0
	for name, value := range v.matching(tableSchedule, ">", after) {
		if looked == maxScheduleScan {
			page.Next = after
			break
		}
		looked++
		if strings.Contains(strings.ToLower(name), text) {
			r := scheduleRecord{Schedule: Schedule{Name: name}}
			mustDecode(value, &r)
			if send.Allows(r.Message.Subject) && (search.Subject == "" || r.Message.Subject == search.Subject) {
				found = append(found, r)
			}
		}
		if len(found) > limit {
			break
		}
		after = name
	}
	page.Schedules = v.withMessages(found[:min(len(found), limit)])
	if count := len(page.Schedules); count > 0 && count < len(found) {
		page.Next = page.Schedules[count-1].Name
	}
	return page
}
