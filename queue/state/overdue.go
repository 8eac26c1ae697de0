package state

import (
	"bytes"
	"iter"
	"slices"

	"github.com/busq/busq/bus/subject"
)

// OverdueProbes is the most timers, and the most queues, that one call of FindOverdue looks at.
const OverdueProbes = 256

// An OverdueSearch looks for a queue under a pattern that has a deadline to apply, from no later than the time Through.
//
// Either of two scans settles that: of the project's timers that are due, or of the pattern's queues. Either may be
// long, so the search advances both, and ends with the shorter.
type OverdueSearch struct {
	Pattern string
	Through int64

	// lastTimer and lastQueue are how far the two scans have come.
	lastTimer []byte
	lastQueue string
}

// FindOverdue advances a search. Once the search is done, the subject is that of an overdue queue, or empty if there is none.
func (v *View) FindOverdue(search *OverdueSearch) (overdue string, done bool) {
	if subject.IsLiteral(search.Pattern) {
		if reached(v.loadQueue(search.Pattern).due, search.Through) {
			return search.Pattern, true
		}
		return "", true
	}
	if overdue, done := v.scanTimers(search); done {
		return overdue, true
	}
	return v.scanQueues(search)
}

func (v *View) scanTimers(search *OverdueSearch) (overdue string, done bool) {
	probes := 0
	for timer := range v.timers(search.lastTimer, search.Through) {
		if subject.Matches(search.Pattern, timer.subject) {
			return timer.subject, true
		}
		probes++
		if probes == OverdueProbes {
			search.lastTimer = bytes.Clone(timer.key)
			return "", false
		}
	}
	return "", true
}

func (v *View) scanQueues(search *OverdueSearch) (overdue string, done bool) {
	probes := 0
	for name, match := range v.search(newKey(v.name, tableQueue), search.Pattern, search.lastQueue) {
		if match != nil {
			var h header
			mustDecode(match.Value(), &h)
			if reached(h.due, search.Through) {
				return name, true
			}
		}
		search.lastQueue = name
		probes++
		if probes == OverdueProbes {
			return "", false
		}
	}
	return "", true
}

// A dueTimer is an entry of tableTimer. Its key is valid only until the next entry is read.
type dueTimer struct {
	key     []byte
	subject string
}

// timers yields the project's timers that follow a key, which may be nil, and are due by a time. The earliest is first.
func (v *View) timers(afterKey []byte, through int64) iter.Seq[dueTimer] {
	return func(yield func(dueTimer) bool) {
		if !reached(v.project().timersDue, through) {
			return
		}
		prefix := slices.Clip(newKey(v.name, tableTimer))
		lower := prefix.time(v.project().timersDue)
		if bytes.Compare(afterKey, lower) >= 0 {
			lower = key(slices.Clip(afterKey)).tag(0)
		}
		it := v.stored.Range(lower, prefix.time(through+1))
		defer it.Close()
		for ok := it.First(); ok; ok = it.Next() {
			if !yield(dueTimer{key: it.Key(), subject: string(it.Key()[len(prefix)+8:])}) {
				return
			}
		}
	}
}
