package stats

import (
	"container/list"
	"slices"
)

const (
	// KeptMinutes is how many minutes a queue's figures cover, the present one included.
	KeptMinutes  = 60
	minuteMillis = 60_000
)

// A Clock is a reading of cluster time, in milliseconds. Callers are shown Now less Skew.
type Clock struct{ Now, Skew int64 }

// minute numbers the minutes of cluster time, so that each begins on a whole minute of the time that callers are shown.
// When the wall clocks are set back, the earlier minutes therefore keep their order and their distance from the present.
func (c Clock) minute() int64 { return (c.Now - c.Skew%minuteMillis) / minuteMillis }

// startOf returns the cluster time at which a minute begins.
func (c Clock) startOf(minute int64) int64 { return minute*minuteMillis + c.Skew%minuteMillis }

// A Verb is one of the things that are counted.
type Verb uint8

// These are the verbs. VerbFailed counts attempts, and the others count messages.
const (
	VerbPushed Verb = iota
	VerbDone
	VerbFailed
	VerbDead
	VerbExpired
	verbs
)

func (v Verb) String() string { return [verbs]string{"pushed", "done", "failed", "dead", "expired"}[v] }

func (k Kind) verb() (_ Verb, counted bool) {
	switch k {
	case Stored:
		return VerbPushed, true
	case Taken, Finished:
		return VerbDone, true
	case Failed:
		return VerbFailed, true
	case Died:
		return VerbDead, true
	case Expired:
		return VerbExpired, true
	default:
		return 0, false
	}
}

// Counts has a number for each Verb.
type Counts [verbs]uint64

// Figures describe a queue over some time.
type Figures struct {
	Counts Counts
	// Wait is the time from becoming ready to being handed out, and Run the length of an attempt.
	Wait, Run Percentiles
}

// include adds the counts of other figures, and keeps the higher of each percentile.
func (f *Figures) include(other *Figures) {
	for verb, count := range other.Counts {
		f.Counts[verb] += count
	}
	f.Wait = f.Wait.atLeast(other.Wait)
	f.Run = f.Run.atLeast(other.Run)
}

// A numberedMinute has the figures of the minute with a number; see Clock.minute.
type numberedMinute struct {
	number int64
	Figures
}

// A queue has the figures of one queue.
type queue struct {
	name Name
	// place is the queue's element in Table.byActivity.
	place *list.Element
	// past has the earlier minutes in which anything happened, oldest first.
	past []numberedMinute
	// present is the latest minute in which anything happened. Its percentiles are worked out from waits and runs.
	present     numberedMinute
	waits, runs distribution
	serials     timeline
	// series has the totals that the queue counts toward, and recentEvents is its activity since names were last reviewed.
	series       *series
	recentEvents uint64
}

// reset empties the figures for another queue, and keeps their memory.
func (q *queue) reset(name Name, totals *series) {
	q.name = name
	q.past = q.past[:0]
	q.present = numberedMinute{}
	q.waits.reset()
	q.runs.reset()
	q.serials.reset()
	q.series = totals
	q.recentEvents = 0
}

// advance makes a minute the present one.
func (q *queue) advance(minute int64) {
	if minute == q.present.number {
		return
	}
	if q.present.number != 0 {
		q.past = append(q.past, q.latest())
	}
	q.past = slices.DeleteFunc(q.past, func(m numberedMinute) bool { return m.number <= minute-KeptMinutes })
	q.present = numberedMinute{number: minute}
	q.waits.reset()
	q.runs.reset()
}

// latest returns the present minute with its percentiles.
func (q *queue) latest() numberedMinute {
	latest := q.present
	latest.Wait = q.waits.percentiles()
	latest.Run = q.runs.percentiles()
	return latest
}
