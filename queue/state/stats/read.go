package stats

import (
	"cmp"
	"slices"

	"github.com/busq/busq/bus/subject"
)

// A Minute has a queue's figures for the minute that begins at a cluster time.
type Minute struct {
	At int64
	Figures
}

// Minutes returns a queue's last KeptMinutes, oldest first. A minute of which the table knows nothing is all zeros.
func (t *Table) Minutes(name Name, clock Clock) []Minute {
	active, present := t.copyMinutes(name, clock, make([]numberedMinute, 0, KeptMinutes))
	first := present - KeptMinutes + 1
	minutes := make([]Minute, KeptMinutes)
	for i := range minutes {
		minutes[i].At = clock.startOf(first + int64(i))
	}
	for _, minute := range active {
		if minute.number >= first {
			minutes[minute.number-first].Figures = minute.Figures
		}
	}
	return minutes
}

// copyMinutes appends to a buffer the minutes in which a queue was active. It also returns the number of the present
// minute, which none of them is after.
func (t *Table) copyMinutes(name Name, clock Clock, buffer []numberedMinute) (_ []numberedMinute, present int64) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if q := t.queues[name]; q != nil {
		buffer = append(buffer, q.past...)
		buffer = append(buffer, q.latest())
	}
	return buffer, max(t.minute, clock.minute())
}

// A Summary has one queue's figures over some minutes. Its counts are sums, and each percentile is that of the minute
// in which it was highest.
type Summary struct {
	Subject string
	Figures
}

// A Measure picks the figure by which queues are ranked.
type Measure func(*Figures) uint64

// MeasureNames lists the names that ParseMeasure knows.
const MeasureNames = "pushed, done, failed, dead, expired, wait or run"

// ParseMeasure reads a verb, or "wait" or "run", which mean the 99th percentile of that time.
func ParseMeasure(name string) (_ Measure, known bool) {
	switch name {
	case "wait":
		return func(f *Figures) uint64 { return uint64(f.Wait.P99) }, true
	case "run":
		return func(f *Figures) uint64 { return uint64(f.Run.P99) }, true
	}
	for verb := range verbs {
		if verb.String() == name {
			return func(f *Figures) uint64 { return f.Counts[verb] }, true
		}
	}
	return nil, false
}

// A Ranking asks for the queues under a pattern that were active in the last Minutes, the present one included.
type Ranking struct {
	Project, Pattern string
	Minutes          int
	By               Measure
	Max              int
}

// Rank returns the queues that are highest by a measure, highest first. Equal ones are in the order of their subjects.
func (t *Table) Rank(ranking Ranking, clock Clock) []Summary {
	var found []Summary
	buffer := make([]numberedMinute, 0, KeptMinutes)
	for _, name := range t.names() {
		if name.Project != ranking.Project || !subject.Matches(ranking.Pattern, name.Subject) {
			continue
		}
		active, present := t.copyMinutes(name, clock, buffer)
		active = slices.DeleteFunc(active, func(m numberedMinute) bool { return m.number <= present-int64(ranking.Minutes) })
		if len(active) == 0 {
			continue
		}
		summary := Summary{Subject: name.Subject}
		for i := range active {
			summary.include(&active[i].Figures)
		}
		found = append(found, summary)
	}
	slices.SortFunc(found, func(a, b Summary) int {
		return cmp.Or(cmp.Compare(ranking.By(&b.Figures), ranking.By(&a.Figures)), cmp.Compare(a.Subject, b.Subject))
	})
	return found[:min(len(found), ranking.Max)]
}

func (t *Table) names() []Name {
	names := make([]Name, 0, MaxQueues)
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for name := range t.queues {
		names = append(names, name)
	}
	return names
}
