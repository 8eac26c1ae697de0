package stats

import (
	"cmp"
	"maps"
	"slices"
)

// Metrics need totals that never fall, under a bounded number of names. The first MaxNamed queues that are active each get
// totals of their own, and all others count toward one shared set. From time to time, a busy queue without a name takes
// the place of a much quieter one. The loser's totals are dropped and the winner's start at zero. Nothing is ever moved
// between totals, because a rate would show that as a burst.

const (
	// MaxNamed is how many queues have totals of their own.
	MaxNamed = 200
	// reviewMinutes is the time between reviews of which queues those are.
	reviewMinutes = 10
	// takeoverFactor is how many times as busy a queue must have been as the one whose place it takes.
	takeoverFactor = 4
)

// Other stands for all the queues that have no totals of their own. No project or subject can have this name.
var Other = Name{Project: "(other)", Subject: "(other)"}

// BucketMillis has the upper bounds of a Histogram's buckets.
var BucketMillis = [...]int64{5, 25, 100, 250, 500, 1000, 2500, 5000, 15_000, 60_000, 300_000, 900_000, 3_600_000, 21_600_000}

// A Histogram counts times.
type Histogram struct {
	// Buckets counts the times that are at most each of BucketMillis, and more than the bound before it.
	Buckets [len(BucketMillis)]uint64
	// Count includes the times that are past the last bound.
	Count     uint64
	SumMillis float64
}

func (h *Histogram) add(millis int64, count uint64) {
	if bucket, _ := slices.BinarySearch(BucketMillis[:], millis); bucket < len(h.Buckets) {
		h.Buckets[bucket] += count
	}
	h.Count += count
	h.SumMillis += float64(millis) * float64(count)
}

// Totals are all that has been counted under a name.
type Totals struct {
	Name      Name
	Counts    Counts
	Wait, Run Histogram
}

// A series is the totals of one name, with its activity since the last review.
type series struct {
	Totals
	recentEvents uint64
}

type namedTotals struct {
	named map[Name]*series
	other series
	// reviewedAt is the number of the minute of the last review.
	reviewedAt int64
}

// seriesFor returns the totals that a queue counts toward. It gives the queue its own if there is room.
func (n *namedTotals) seriesFor(name Name) *series {
	if own := n.named[name]; own != nil {
		return own
	}
	if len(n.named) == MaxNamed {
		return &n.other
	}
	own := &series{Totals: Totals{Name: name}}
	n.named[name] = own
	return own
}

// reviewNames lets the busiest queues without a name take the places of the quietest with one, if a review is due.
func (t *Table) reviewNames() {
	totals := &t.totals
	totals.reviewedAt = cmp.Or(totals.reviewedAt, t.minute)
	if t.minute < totals.reviewedAt+reviewMinutes {
		return
	}
	totals.reviewedAt = t.minute
	var busiest []*queue
	for _, q := range t.queues {
		if q.series == &totals.other {
			busiest = append(busiest, q)
		}
	}
	slices.SortFunc(busiest, func(a, b *queue) int {
		return cmp.Or(cmp.Compare(b.recentEvents, a.recentEvents), compareNames(a.name, b.name))
	})
	quietest := slices.SortedFunc(maps.Values(totals.named), func(a, b *series) int {
		return cmp.Or(cmp.Compare(a.recentEvents, b.recentEvents), compareNames(a.Name, b.Name))
	})
	for i := range min(len(busiest), len(quietest)) {
		if busiest[i].recentEvents <= takeoverFactor*quietest[i].recentEvents {
			break
		}
		t.takeOver(busiest[i], quietest[i].Name)
	}
	for _, q := range t.queues {
		q.recentEvents = 0
	}
	for _, named := range totals.named {
		named.recentEvents = 0
	}
}

// takeOver gives a queue totals of its own, in place of another queue's.
func (t *Table) takeOver(winner *queue, loser Name) {
	delete(t.totals.named, loser)
	if q := t.queues[loser]; q != nil {
		q.series = &t.totals.other
	}
	winner.series = t.totals.seriesFor(winner.name)
}

func compareNames(a, b Name) int {
	return cmp.Or(cmp.Compare(a.Project, b.Project), cmp.Compare(a.Subject, b.Subject))
}

// Totals returns the totals of each named queue, in no order, and last those of Other.
func (t *Table) Totals() []Totals {
	all := make([]Totals, 0, MaxNamed+1)
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, named := range t.totals.named {
		all = append(all, named.Totals)
	}
	other := t.totals.other.Totals
	other.Name = Other
	return append(all, other)
}
