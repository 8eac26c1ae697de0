package state

const (
	// maxListScan bounds the queues that one call of Lister.Advance looks at.
	maxListScan = 8192
	// summaryBytes is more than a Summary takes in memory or in an answer, its subject included.
	summaryBytes = 768
)

// A Listing is one page of the queues that hold something.
type Listing struct {
	Queues []Summary
	// Totals sums every queue under the pattern, on this page or not.
	Totals Counts
	// Next is the following page's after, or empty.
	Next string
}

// A Lister builds a Listing in steps of bounded work, each of which may read a newer view. Deadlines that have only
// just passed may be missing from its counts.
type Lister struct {
	Pattern string
	// States confines the list to the queues that hold a message in one of these states.
	States State
	// After is the subject that the page follows, and Max the most queues in it.
	After string
	Max   int
	// WithTotals asks for the totals, whose cost grows with the queues on all pages.
	WithTotals bool

	listing Listing
	totals  counters
	// cursor is the last subject that a step has looked at.
	cursor string
}

// Advance does one step. It sets v.Unfinished if the listing that it returns needs another.
func (l *Lister) Advance(v *View) Listing {
	if v.reserve(l.Max*summaryBytes, l.Max*summaryBytes) == 0 {
		return Listing{}
	}
	wholeProject := l.Pattern == ">" && l.States == AnyState
	v.Unfinished = !l.scan(v, l.WithTotals && !wholeProject)
	if l.WithTotals && wholeProject {
		l.totals = v.projectTotals()
	}
	l.listing.Totals = l.totals.counts()
	v.Bytes = len(l.listing.Queues) * summaryBytes
	return l.listing
}

func (l *Lister) scan(v *View, summing bool) (done bool) {
	if !summing {
		l.cursor = max(l.cursor, l.After)
	}
	// Once a step has seen all that the project holds in these states, no later queue can belong in the list.
	unseen := v.project().totals.in(l.States)
	looked := 0
	for name, match := range v.search(newKey(v.name, tableQueue), l.Pattern, l.cursor) {
		if unseen == 0 || l.listing.Next != "" && !summing {
			return true
		}
		if looked == maxListScan {
			return false
		}
		looked++
		l.cursor = name
		if match == nil {
			continue
		}
		q := &queue{queueName: queueName{project: v.name, subject: name}}
		mustDecode(match.Value(), &q.header)
		unseen -= q.in(l.States)
		if remaining := v.remaining(q); remaining.in(l.States) > 0 {
			if summing {
				l.totals.include(&remaining)
			}
			l.addToPage(v, q)
		}
	}
	return true
}

func (l *Lister) addToPage(v *View, q *queue) {
	switch page := &l.listing; {
	case q.subject <= l.After:
	case len(page.Queues) < l.Max:
		page.Queues = append(page.Queues, v.summarize(q))
	default:
		page.Next = page.Queues[l.Max-1].Subject
	}
}
