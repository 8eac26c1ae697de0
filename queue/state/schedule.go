package state

import (
	"cmp"
	"time"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
)

// MaxSchedules bounds the schedules of one project.
const MaxSchedules = 100_000

// A Timing says when a schedule is due: by a cron line in a zone, or at an interval. Only the leader interprets it,
// because the nodes' zone data may differ.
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

// A Schedule pushes a message at each due time. Its times are Unix milliseconds by the wall clocks, not cluster time.
type Schedule struct {
	Name string
	Timing
	Message Draft
	// By is the name of the token that made the schedule.
	By string
	// NextAt is the next due time, or zero if there is none. LastAt is the due time of the last run.
	NextAt, LastAt int64
	// LastError says why the last run has pushed nothing. It is empty if the run pushed.
	LastError string
	// Paused is true while the schedule makes no runs. NextAt is then zero.
	Paused bool `format:"3"`
	// RetryAt, unless it is zero, is when to try again a run that was refused or whose queue was busy.
	RetryAt int64 `format:"3"`
}

// AttemptAt returns when the leader should next propose a Firing for the schedule, or zero.
func (s *Schedule) AttemptAt() int64 { return cmp.Or(s.RetryAt, s.NextAt) }

// A scheduleRecord is what is stored of a schedule at each run. Of the message it has only the subject, because the rest
// has a record of its own that runs do not rewrite.
type scheduleRecord struct {
	Schedule
	// bytes is about the size of the message in an answer. It is also what the schedule counts toward max_bytes.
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
	if c.Since(3, r.Paused || r.RetryAt != 0) {
		pack.Bool(c, &r.Paused)
		pack.Int(c, &r.RetryAt)
	}
}

func loadSchedule(stored log.Reader, project, name string) (r scheduleRecord, found bool) {
	r.Name = name
	found = load(stored, newKey(project, tableSchedule).text(name), &r)
	return r, found
}

func (r *scheduleRecord) loadMessage(stored log.Reader, project string) {
	load(stored, newKey(project, tableScheduleMessage).text(r.Name), &r.Message)
}

// saveSchedule writes a schedule's record. indexedAt is what its AttemptAt was when it was loaded.
func (s *step) saveSchedule(r *scheduleRecord, indexedAt int64) {
	reindex(s.tx, indexedAt, r.AttemptAt(), func(at int64) key { return s.scratchKey(tableScheduleDue).time(at).text(r.Name) })
	s.project.schedulesDue = earlier(s.project.schedulesDue, r.AttemptAt())
	s.put(s.tx, s.scratchKey(tableSchedule).text(r.Name), r)
}

func scheduleForbidden(name string) *problem.Refusal {
	return problem.Refuse(problem.CodeForbidden, "the schedule %q pushes to a queue that this token may not send to", name)
}

// SetSchedule makes, replaces or removes a schedule. Unless it removes one, it fills in the result's Schedule.
type SetSchedule struct {
	Name    string
	Timing  Timing
	Message Draft
	// NextAt is the first due time. A running schedule whose timing does not change keeps the NextAt that it has.
	NextAt int64
	Remove bool
	// Send is the caller's right to send. It may replace or remove only a schedule whose subject that allows.
	Send   subject.Limit
	Paused bool `format:"3"`
	// StaleNextAt, unless it is zero, is a NextAt from before the clocks were set back. A schedule does not keep that one.
	StaleNextAt int64 `format:"3"`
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
	if c.Since(3, t.Paused || t.StaleNextAt != 0) {
		pack.Bool(c, &t.Paused)
		pack.Int(c, &t.StaleNextAt)
	}
}

func (t *SetSchedule) apply(s *step) {
	r, found := loadSchedule(s.tx, s.Project, t.Name)
	switch {
	case found && !t.Send.Allows(r.Message.Subject):
		s.result.Refusal = scheduleForbidden(t.Name)
	case t.Remove && found:
		s.removeSchedule(&r)
	case t.Remove:
	case !found && s.project.schedules >= MaxSchedules:
		s.refuse(problem.CodeInvalidRequest, "a project has at most %d schedules; delete one", MaxSchedules)
	default:
		s.result.Refusal = t.check(s, &r)
		if s.result.Refusal != nil {
			return
		}
		if !found {
			s.project.schedules++
		}
		t.store(s, &r)
	}
}

// check refuses a message that its queue would never take, or that the project has no room for.
func (t *SetSchedule) check(s *step, r *scheduleRecord) *problem.Refusal {
	if rules := s.rules(s.queue(t.Message.Subject)); !rules.CopyOnly {
		if refusal := s.checkDraft(&t.Message, &rules); refusal != nil {
			return refusal
		}
	}
	return s.checkRecordGrowth(t.growth(r))
}

// growth returns how many bytes the command adds to a stored schedule, or to the zero record.
func (t *SetSchedule) growth(r *scheduleRecord) int64 {
	return int64(t.Message.answerBytes() - r.bytes)
}

func (t *SetSchedule) store(s *step, r *scheduleRecord) {
	indexedAt := r.AttemptAt()
	switch {
	case t.Paused:
		r.NextAt = 0
		r.RetryAt = 0
	case r.Paused || r.Timing != t.Timing || t.StaleNextAt != 0 && r.NextAt == t.StaleNextAt:
		r.NextAt = t.NextAt
		r.RetryAt = 0
	}
	s.chargeRecord(s.scratchKey(tableSchedule).text(t.Name), t.growth(r))
	r.Timing = t.Timing
	r.Paused = t.Paused
	r.Message = t.Message
	r.By = s.By
	r.bytes = t.Message.answerBytes()
	s.put(s.tx, s.scratchKey(tableScheduleMessage).text(t.Name), &t.Message)
	s.saveSchedule(r, indexedAt)
	s.result.Schedule = &r.Schedule
}

func (s *step) removeSchedule(r *scheduleRecord) {
	s.chargeRecord(s.scratchKey(tableSchedule).text(r.Name), -int64(r.bytes))
	s.tx.Delete(s.scratchKey(tableSchedule).text(r.Name))
	s.tx.DeleteSized(s.scratchKey(tableScheduleMessage).text(r.Name), r.bytes)
	s.tx.Delete(s.scratchKey(tableScheduleDue).time(r.AttemptAt()).text(r.Name))
	s.project.schedules--
	if s.project.schedules == 0 {
		s.project.schedulesDue = 0
	}
}

// Replacing returns the schedule that a command would replace, without its message's content, and how many bytes the
// command would add. The Schedule has only its Name if there is none.
func (v *View) Replacing(command *SetSchedule) (old Schedule, growth int64) {
	r, _ := loadSchedule(v.stored, v.name, command.Name)
	return r.Schedule, command.growth(&r)
}

// Schedule returns one schedule, if a token with this right to send could have made it.
func (v *View) Schedule(name string, send subject.Limit) (Schedule, *problem.Refusal) {
	r, found := loadSchedule(v.stored, v.name, name)
	if !found {
		return Schedule{}, problem.Refuse(problem.CodeNotFound, "there is no schedule %q", name)
	}
	if !send.Allows(r.Message.Subject) {
		return Schedule{}, scheduleForbidden(name)
	}
	whole := v.withMessages([]scheduleRecord{r})
	if len(whole) == 0 {
		return Schedule{}, nil // the reader waits for memory, and reads again
	}
	return whole[0], nil
}

// Schedules is a page of schedules, sorted by name.
type Schedules struct {
	Schedules []Schedule
	// Next is the after of the following page. It is empty on the last page.
	Next string
}

// Schedules returns up to limit of the schedules that a token with this right to send could have made, after a name.
func (v *View) Schedules(after string, limit int, send subject.Limit) (page Schedules) {
	found := v.scheduleRecords(after, limit+1, send)
	page.Schedules = v.withMessages(found[:min(len(found), limit)])
	if count := len(page.Schedules); count > 0 && count < len(found) {
		page.Next = page.Schedules[count-1].Name
	}
	return page
}

// ScheduleTimes returns up to limit schedules after a name, without their messages' contents.
func (v *View) ScheduleTimes(after string, limit int) (schedules []Schedule) {
	for _, r := range v.scheduleRecords(after, limit, nil) {
		schedules = append(schedules, r.Schedule)
	}
	return schedules
}

func (v *View) scheduleRecords(after string, limit int, send subject.Limit) (found []scheduleRecord) {
	for name, value := range v.matching(tableSchedule, ">", after) {
		r := scheduleRecord{Schedule: Schedule{Name: name}}
		mustDecode(value, &r)
		if send.Allows(r.Message.Subject) {
			found = append(found, r)
		}
		if len(found) == limit {
			break
		}
	}
	return found
}

// scheduleOverheadBytes is what an answer needs for a schedule's name, timing, error and field names.
const scheduleOverheadBytes = 1536

// withMessages loads the messages of as many of these schedules as the answer has memory for.
func (v *View) withMessages(records []scheduleRecord) (schedules []Schedule) {
	if len(records) == 0 {
		return nil
	}
	bytes := 0
	for i := range records {
		bytes += records[i].bytes + scheduleOverheadBytes
	}
	granted := v.reserve(records[0].bytes+scheduleOverheadBytes, min(bytes, MaxAnswerBytes))
	for _, r := range records {
		if v.Bytes+r.bytes+scheduleOverheadBytes > granted {
			break
		}
		r.loadMessage(v.stored, v.name)
		schedules = append(schedules, r.Schedule)
		v.Bytes += r.bytes + scheduleOverheadBytes
	}
	return schedules
}
