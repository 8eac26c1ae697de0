package stats

import (
	"cmp"
	"slices"
)

// A message does not store when it was locked, or when it last became ready, because every queue would then pay for that
// on disk. It does store the serial of the command that made that change, and a project's serials only grow. A timeline
// turns serials back into times.

const (
	// maxMarks bounds a timeline. A full one merges its older marks, which leaves fewer than 450 for a year of history.
	maxMarks = 512
	// ageDivisor bounds the error that merging causes: a time is late by at most its age divided by this.
	ageDivisor = 10
)

// A mark gives the time of the serials that are after the mark before it, up to and including its own.
type mark struct {
	serial uint64
	at     int64
}

// A timeline has the marks of one queue, in order. The first mark only says where the known serials begin.
type timeline struct{ marks []mark }

func (l *timeline) reset() { l.marks = l.marks[:0] }

// add notes that the serials after before, up to last, were issued now.
func (l *timeline) add(before, last uint64, now int64) {
	switch count := len(l.marks); {
	case count == 0:
		l.marks = append(l.marks, mark{serial: before, at: now})
	case l.marks[count-1].at == now:
		l.marks[count-1].serial = last
		return
	case count == maxMarks:
		l.thin(now)
	}
	l.marks = append(l.marks, mark{serial: last, at: now})
}

// thin drops each mark whose neighbours are close together for their age. Its serials then get the time of the next mark.
func (l *timeline) thin(now int64) {
	last := l.marks[len(l.marks)-1]
	kept := l.marks[:1]
	for i := 1; i < len(l.marks)-1; i++ {
		next := l.marks[i+1]
		if next.at-kept[len(kept)-1].at > (now-next.at)/ageDivisor {
			kept = append(kept, l.marks[i])
		}
	}
	kept = append(kept, last)
	// Only a history of decades can leave it this full. The oldest serials then become unknown.
	const leastRoom = 32
	l.marks = slices.Delete(kept, 0, max(0, len(kept)+leastRoom-maxMarks))
}

// timeOf returns when a serial was issued. One that is past the last mark belongs to the command that is being counted.
func (l *timeline) timeOf(serial uint64, now int64) (at int64, known bool) {
	if len(l.marks) == 0 || serial <= l.marks[0].serial {
		return 0, false
	}
	i, _ := slices.BinarySearchFunc(l.marks, serial, func(m mark, serial uint64) int { return cmp.Compare(m.serial, serial) })
	if i == len(l.marks) {
		return now, true
	}
	return l.marks[i].at, true
}
