package state

import (
	"slices"
	"strconv"
	"time"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
)

// MaxSchedules bounds the schedules of one project.
const MaxSchedules = 100_000

// ScheduledFor is the entry of a scheduled message's meta that gives its due time.
const ScheduledFor = "scheduled-for"

// A Timing is when a schedule is due: by a cron line in a zone, or at an interval. Only the leader reads it, since
// nodes' zone data may differ.
type Timing struct {
	Cron, Timezone string
	Every          time.Duration
}

// Fields lists the stored fields.
func (t *Timing) Fields(c *pack.Codec) {
	pack.String(c, &t.Cron)
	pack.String(c, &t.Timezone)
	pack.Int(c, &t.Every)
}

// A Schedule pushes a message at each due time. Its times are Unix milliseconds by the wall clocks, not cluster
// time, so that no due time comes twice when the clocks are set back.
type Schedule struct {
	Name string
	Timing
	Message Draft
	// By names the token that made it.
	By             string
	NextAt, LastAt int64
	// LastError is why the last push was refused, or empty.
	LastError string
}

// A scheduleRecord is all of a schedule but its message, which is written once.
type scheduleRecord struct {
	Schedule
	bytes int
}

func (r *scheduleRecord) Fields(c *pack.Codec) {
	r.Timing.Fields(c)
	pack.String(c, &r.Message.Subject)
	pack.String(c, &r.By)
	pack.Int(c, &r.NextAt)
	pack.Int(c, &r.LastAt)
	pack.String(c, &r.LastError)
	pack.Int(c, &r.bytes)
}

func loadSchedule(stored log.Reader, project, name string) (r scheduleRecord, found bool) {
	r.Name = name
	return r, load(stored, newKey(project, tableSchedule).text(name), &r)
}

func (r *scheduleRecord) loadMessage(stored log.Reader, project string) {
	load(stored, newKey(project, tableScheduleMessage).text(r.Name), &r.Message)
}

func (s *step) saveSchedule(r *scheduleRecord, wasDue int64) {
	reindex(s.tx, wasDue, r.NextAt, func(at int64) key { return s.scratchKey(tableScheduleDue).time(at).text(r.Name) })
	s.project.schedulesDue = earlier(s.project.schedulesDue, r.NextAt)
	s.put(s.tx, s.scratchKey(tableSchedule).text(r.Name), r)
}

func scheduleForbidden(name string) *problem.Refusal {
	return &problem.Refusal{Code: problem.CodeForbidden, Detail: "the schedule " + strconv.Quote(name) + " pushes to a queue that this token may not send to"}
}

// SetSchedule makes, replaces or removes a schedule, and gives it as Schedule. One whose timing is unchanged keeps its NextAt.
type SetSchedule struct {
	Name    string
	Timing  Timing
	Message Draft
	NextAt  int64
	Remove  bool
	// Send confines the schedules that it may replace.
	Send subject.Limit
}

func (*SetSchedule) kind() commandKind { return kindSetSchedule }

// Fields lists the fields in the log.
func (t *SetSchedule) Fields(c *pack.Codec) {
	if c.Since(2, true) {
		pack.String(c, &t.Name)
		t.Timing.Fields(c)
		t.Message.Fields(c)
		pack.Int(c, &t.NextAt)
		pack.Bool(c, &t.Remove)
		limitField(c, &t.Send)
	}
}

func (t *SetSchedule) apply(s *step) {
	r, found := loadSchedule(s.tx, s.Project, t.Name)
	switch wasDue := r.NextAt; {
	case found && !t.Send.Allows(r.Message.Subject):
		s.result.Refusal = scheduleForbidden(t.Name)
	case t.Remove && found:
		s.tx.Delete(s.scratchKey(tableSchedule).text(t.Name))
		s.tx.DeleteSized(s.scratchKey(tableScheduleMessage).text(t.Name), r.bytes)
		s.tx.Delete(s.scratchKey(tableScheduleDue).time(wasDue).text(t.Name))
		if s.project.schedules--; s.project.schedules == 0 {
			s.project.schedulesDue = 0
		}
	case t.Remove:
	case !found && s.project.schedules >= MaxSchedules:
		s.refuse(problem.CodeInvalidRequest, "a project has at most %d schedules; delete one", MaxSchedules)
	default:
		if rules := s.rules(s.queue(t.Message.Subject)); !rules.CopyOnly {
			if s.result.Refusal = s.checkDraft(&t.Message, &rules); s.result.Refusal != nil {
				return
			}
		}
		if !found {
			s.project.schedules++
		}
		if r.Timing != t.Timing {
			r.Timing, r.NextAt = t.Timing, t.NextAt
		}
		r.Message, r.By, r.bytes = t.Message, s.By, t.Message.answerBytes()
		s.put(s.tx, s.scratchKey(tableScheduleMessage).text(t.Name), &t.Message)
		s.saveSchedule(&r, wasDue)
		s.result.Schedule = &r.Schedule
	}
}

// maxFiredCopies ends a Fire early, since its estimate leaves bindings out.
const maxFiredCopies = 256

// Fire pushes the messages of some schedules that are due, and gives the Count of those that it dealt with. It
// passes over one whose queue must first catch up, and names that as Behind.
type Fire struct {
	Firings []Firing
	// Refusal, if set, is recorded in place of each push.
	Refusal string
	// Bytes is the size of their messages. It is for the estimate, and not in the log.
	Bytes int
}

// A Firing is one run of a schedule. It counts only while the schedule has this Timing and is due at Due, which is
// what keeps it from running twice.
type Firing struct {
	Name   string
	Timing Timing
	Due    int64
	// For is the latest due time that has passed, and Next the one after it, or zero for none.
	For, Next int64
}

// Fields lists the fields in a command.
func (f *Firing) Fields(c *pack.Codec) {
	pack.String(c, &f.Name)
	f.Timing.Fields(c)
	pack.Int(c, &f.Due)
	pack.Int(c, &f.For)
	pack.Int(c, &f.Next)
}

func (*Fire) kind() commandKind { return kindFire }

// Fields lists the fields in the log.
func (f *Fire) Fields(c *pack.Codec) {
	if c.Since(2, true) {
		pack.Records(c, &f.Firings)
		pack.String(c, &f.Refusal)
	}
}

func (f *Fire) apply(s *step) {
	copies := 0 // stored or not, since one that is kept or refused is work too
	for _, firing := range f.Firings {
		if copies >= maxFiredCopies {
			break
		}
		r, found := loadSchedule(s.tx, s.Project, firing.Name)
		if !found || r.Timing != firing.Timing || r.NextAt != firing.Due {
			continue
		}
		copies += len(s.bindingsOf(s.Project).match(nil, r.Message.Subject))
		if r.LastError = f.Refusal; f.Refusal == "" && !s.pushScheduled(&r, firing.For) {
			continue
		}
		if s.result.Count++; r.LastError != "" {
			s.result.Refused++
		}
		r.LastAt, r.NextAt = firing.For, firing.Next
		s.saveSchedule(&r, firing.Due)
	}
	prefix := newKey(s.Project, tableScheduleDue)
	it := s.tx.Range(slices.Clip(prefix).time(s.project.schedulesDue), prefix.end())
	defer it.Close()
	if s.project.schedulesDue = 0; it.First() {
		s.project.schedulesDue = timeAt(it.Key(), len(prefix))
	}
}

// pushScheduled is false if the queue must first catch up.
func (s *step) pushScheduled(r *scheduleRecord, due int64) bool {
	r.loadMessage(s.tx, s.Project)
	draft := r.Message
	meta := []byte(`{"` + ScheduledFor + `":"` + time.UnixMilli(due).UTC().Format("2006-01-02T15:04:05.000Z") + `"`)
	if len(draft.Meta) > len("{}") {
		draft.Meta = append(append(meta, ','), draft.Meta[1:]...)
	} else {
		draft.Meta = append(meta, '}')
	}
	if s.By != r.By {
		s.writeJournal()
		s.By = r.By
	}
	(&Push{Messages: []Draft{draft}}).apply(s)
	if refusal := s.result.Refusal; refusal != nil {
		r.LastError = refusal.Error()
	}
	caughtUp := !s.result.Again
	s.result.Again, s.result.Refusal = false, nil
	return caughtUp
}

// ScheduleDeadlines returns a time no later than each project's next schedule, by the wall clocks.
func ScheduleDeadlines(stored log.Reader) map[string]int64 {
	deadlines := map[string]int64{}
	for p := range eachProject(stored) {
		if p.schedulesDue != 0 {
			deadlines[p.name] = p.schedulesDue
		}
	}
	return deadlines
}

// DueSchedules returns the schedules that are due at a time by the wall clocks, without their messages' contents.
// It stops at limit of them, or once those contents pass maxBytes. next is when the first of the others is due, or zero.
func (v *View) DueSchedules(at int64, limit, maxBytes int) (due []Schedule, bytes int, next int64) {
	prefix := newKey(v.name, tableScheduleDue)
	it := v.stored.Range(slices.Clip(prefix).time(v.project().schedulesDue), prefix.end())
	defer it.Close()
	for ok := it.First(); ok; ok = it.Next() {
		if next = timeAt(it.Key(), len(prefix)); next > at || len(due) == limit || bytes >= maxBytes {
			return due, bytes, next
		}
		r, _ := loadSchedule(v.stored, v.name, string(it.Key()[len(prefix)+8:]))
		due, bytes = append(due, r.Schedule), bytes+r.bytes
	}
	return due, bytes, 0
}

// Schedules is a page of schedules, by name.
type Schedules struct {
	Schedules []Schedule
	// Next is the following page's after, or empty.
	Next string
}

// LastRun returns the last due time that a schedule has run for, or zero.
func (v *View) LastRun(name string) int64 {
	r, _ := loadSchedule(v.stored, v.name, name)
	return r.LastAt
}

// Schedule returns one schedule, to a token that could have made it.
func (v *View) Schedule(name string, send subject.Limit) (Schedule, *problem.Refusal) {
	switch r, found := loadSchedule(v.stored, v.name, name); {
	case !found:
		return Schedule{}, &problem.Refusal{Code: problem.CodeNotFound, Detail: "there is no schedule " + strconv.Quote(name)}
	case !send.Allows(r.Message.Subject):
		return Schedule{}, scheduleForbidden(name)
	default:
		return append(v.withMessages([]scheduleRecord{r}), Schedule{})[0], nil
	}
}

// Schedules returns up to limit of those that a token could have made, after a name.
func (v *View) Schedules(after string, limit int, send subject.Limit) (page Schedules) {
	var found []scheduleRecord
	more := false
	for name, value := range v.matching(tableSchedule, ">", after) {
		r := scheduleRecord{Schedule: Schedule{Name: name}}
		if mustDecode(value, &r); !send.Allows(r.Message.Subject) {
			continue
		}
		if more = len(found) == limit; more {
			break
		}
		found = append(found, r)
	}
	if page.Schedules = v.withMessages(found); len(page.Schedules) > 0 && (more || len(page.Schedules) < len(found)) {
		page.Next = page.Schedules[len(page.Schedules)-1].Name
	}
	return page
}

// scheduleOverheadBytes covers a schedule's name, timing, error and field names.
const scheduleOverheadBytes = 1536

// withMessages completes as many of some schedules as there is room for.
func (v *View) withMessages(records []scheduleRecord) (schedules []Schedule) {
	if len(records) == 0 {
		return nil
	}
	bytes := 0
	for i := range records {
		bytes += records[i].bytes + scheduleOverheadBytes
	}
	room := v.reserve(records[0].bytes+scheduleOverheadBytes, min(bytes, MaxAnswerBytes))
	for _, r := range records {
		if v.Bytes+r.bytes+scheduleOverheadBytes > room {
			break
		}
		r.loadMessage(v.stored, v.name)
		schedules, v.Bytes = append(schedules, r.Schedule), v.Bytes+r.bytes+scheduleOverheadBytes
	}
	return schedules
}
