package state

import (
	"fmt"
	"slices"
	"time"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
)

// ScheduledFor is the entry of a scheduled message's meta that gives its due time.
const ScheduledFor = "scheduled-for"

// maxFiredCopies is the number of copies after which a Fire ends early, because its estimate leaves bindings out.
const maxFiredCopies = 256

// Fire makes runs of some schedules. The result's Count is the number of runs that it made. Of those, Refused had their
// push rejected, and Expired came too late to push. A run whose queue must first catch up is not made.
type Fire struct {
	Firings []Firing
	// Refusal, unless it is empty, is recorded as the error of each run, and nothing is pushed.
	Refusal string
	// Bytes is the size of the schedules' messages. It is only for the estimate, and is not in the log.
	Bytes int
}

// A Firing is one attempt at a schedule's run. It counts only while the schedule has this Timing and its AttemptAt is Due,
// which is what keeps a run from being made twice.
type Firing struct {
	Name   string
	Timing Timing
	Due    int64
	// For is the latest due time that has passed. Next is the one after it, or zero if there is none.
	For, Next int64

	// The leader sets the fields below only once format 3 is in force.

	// ExpiryFrom is For in cluster time. The message's expiry counts from it.
	ExpiryFrom int64
	// RetryAt is when to try again if this attempt pushes nothing.
	RetryAt int64
	// Rewind makes no run, and only moves the schedule's NextAt to Next, because the clocks have been set back.
	Rewind bool
}

// Fields lists the fields in a command.
func (f *Firing) Fields(c *pack.Codec) {
	pack.String(c, &f.Name)
	f.Timing.Fields(c)
	pack.Int(c, &f.Due)
	pack.Int(c, &f.For)
	pack.Int(c, &f.Next)
	if c.Since(3, f.ExpiryFrom != 0 || f.RetryAt != 0 || f.Rewind) {
		pack.Int(c, &f.ExpiryFrom)
		pack.Int(c, &f.RetryAt)
		pack.Bool(c, &f.Rewind)
	}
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
	copies := 0 // a copy that is kept or refused counts too, because it is as much work
	// behind has the subjects whose push has had to wait for a queue to catch up.
	behind := map[string]bool{}
	for i := range f.Firings {
		if copies >= maxFiredCopies {
			break
		}
		firing := &f.Firings[i]
		r, found := loadSchedule(s.tx, s.Project, firing.Name)
		if !found || r.Timing != firing.Timing || r.AttemptAt() != firing.Due {
			continue
		}
		switch {
		case firing.Rewind:
			r.NextAt = firing.Next
			r.RetryAt = 0
		case behind[r.Message.Subject]:
			firing.planRetry(&r)
		default:
			copies += len(s.bindingsOf(s.Project).match(nil, r.Message.Subject))
			if made := f.makeRun(s, &r, firing); made {
				break
			}
			if firing.RetryAt == 0 {
				continue // in format 2 the schedule stays as it is
			}
			// The schedule steps aside, or those of one busy queue would fill every Fire.
			behind[r.Message.Subject] = true
			firing.planRetry(&r)
		}
		s.saveSchedule(&r, firing.Due)
	}
	s.findSchedulesDue()
}

// makeRun pushes a schedule's message, and notes the run in its record. If a queue must first catch up, it leaves the
// record alone and returns false.
func (f *Fire) makeRun(s *step, r *scheduleRecord, firing *Firing) (made bool) {
	refusal := f.Refusal
	tooLate := false
	if refusal == "" {
		r.loadMessage(s.tx, s.Project)
		draft := r.Message
		if draft.Expiry > 0 && firing.ExpiryFrom != 0 {
			draft.Expiry -= time.Duration(max(s.now-firing.ExpiryFrom, 0)) * time.Millisecond
			tooLate = draft.Expiry <= draft.Delay
		}
		if !tooLate {
			var caughtUp bool
			refusal, caughtUp = s.pushScheduled(draft, r.By, firing.For)
			if !caughtUp {
				return false
			}
		}
	}
	wasRefused := r.LastAt == firing.For && r.LastError != ""
	r.LastAt = firing.For
	r.NextAt = firing.Next
	r.RetryAt = 0
	s.result.Count++
	switch {
	case tooLate:
		s.result.Expired++
		if !wasRefused { // a refusal is the better explanation
			r.LastError = fmt.Sprintf("expired: the run was too late for its message's expiry of %s, so it was skipped",
				r.Message.Expiry)
		}
	case refusal != "":
		s.result.Refused++
		r.LastError = refusal
		firing.planRetry(r)
	default:
		r.LastError = ""
	}
	return true
}

// planRetry has the firing's run tried again, unless the schedule's next run comes first.
func (f *Firing) planRetry(r *scheduleRecord) {
	r.RetryAt = f.RetryAt
	if f.For < r.NextAt && r.NextAt <= f.RetryAt {
		r.RetryAt = 0
	}
}

// pushScheduled pushes a schedule's message in the name of the token that made it. It returns the push's error, if any.
func (s *step) pushScheduled(draft Draft, by string, due int64) (refusal string, caughtUp bool) {
	meta := []byte(`{"` + ScheduledFor + `":"` + time.UnixMilli(due).UTC().Format("2006-01-02T15:04:05.000Z") + `"`)
	if len(draft.Meta) > len("{}") {
		draft.Meta = slices.Concat(meta, []byte(","), draft.Meta[1:])
	} else {
		draft.Meta = append(meta, '}')
	}
	if s.By != by {
		s.writeJournal()
		s.By = by
	}
	push := Push{Messages: []Draft{draft}}
	push.apply(s)
	if s.result.Refusal != nil {
		refusal = s.result.Refusal.Error()
	}
	caughtUp = !s.result.Again
	// The Fire as a whole succeeds, whatever becomes of one push.
	s.result.Again = false
	s.result.Refusal = nil
	return refusal, caughtUp
}

// findSchedulesDue raises the project's schedulesDue to the time of its first schedule.
func (s *step) findSchedulesDue() {
	prefix := newKey(s.Project, tableScheduleDue)
	it := s.tx.Range(slices.Clip(prefix).time(s.project.schedulesDue), prefix.end())
	defer it.Close()
	s.project.schedulesDue = 0
	if found := it.First(); found {
		s.project.schedulesDue = timeAt(it.Key(), len(prefix))
	}
}

// ScheduleDeadlines returns, for each project with a running schedule, a time by the wall clocks that is no later than
// the first AttemptAt among its schedules.
func ScheduleDeadlines(stored log.Reader) map[string]int64 {
	deadlines := map[string]int64{}
	for p := range eachProject(stored) {
		if p.schedulesDue != 0 {
			deadlines[p.name] = p.schedulesDue
		}
	}
	return deadlines
}

// DueSchedules returns the schedules whose AttemptAt is no later than a time, without their messages' contents. It stops
// at limit schedules, or once their messages reach maxBytes. next is the first AttemptAt among the others, or zero.
func (v *View) DueSchedules(at int64, limit, maxBytes int) (due []Schedule, bytes int, next int64) {
	prefix := newKey(v.name, tableScheduleDue)
	it := v.stored.Range(slices.Clip(prefix).time(v.project().schedulesDue), prefix.end())
	defer it.Close()
	for ok := it.First(); ok; ok = it.Next() {
		next = timeAt(it.Key(), len(prefix))
		if next > at || len(due) == limit || bytes >= maxBytes {
			return due, bytes, next
		}
		r, _ := loadSchedule(v.stored, v.name, string(it.Key()[len(prefix)+8:]))
		due = append(due, r.Schedule)
		bytes += r.bytes
	}
	return due, bytes, 0
}
