package state

import (
	"cmp"
	"slices"
	"sync"

	"github.com/busq/busq/log"
)

// deepestCandidates bounds the queues that a census reads from a project's index of deep queues, and from
// its table of queues.
const deepestCandidates = 256

// A Census is the whole cluster's counts, for metrics.
type Census struct {
	Totals Counts
	// Deepest is the queues with the most messages, deepest first. Among very
	// many queues of about one depth, the choice is arbitrary.
	Deepest []Summary
	// Stalest is the queues whose next message has been ready for longest, among those looked at so far.
	Stalest []Summary
}

// Census counts all projects, in time that does not grow with their queues.
func (m *Machine) Census(stored log.Reader, deepest int) (census Census) {
	var totals counters
	var candidates []*queue
	for p := range eachProject(stored) {
		totals.include(&p.totals)
		candidates = append(candidates, m.Read(stored, p.name, 0).deepCandidates()...)
		slices.SortStableFunc(candidates, func(a, b *queue) int { return cmp.Compare(b.in(AnyState), a.in(AnyState)) })
		candidates = candidates[:min(len(candidates), deepest)]
	}
	for _, q := range candidates {
		census.Deepest = append(census.Deepest, m.Read(stored, q.project, 0).summarize(q))
	}
	census.Totals = totals.counts()
	census.Stalest = m.staleSearch.next(m, stored, deepest)
	return census
}

// deepCandidates returns the queues that may be among the project's deepest.
func (v *View) deepCandidates() (candidates []*queue) {
	prefix := newKey(v.name, tableDepth)
	it := v.stored.Range(prefix, prefix.end())
	defer it.Close()
	for ok := it.Last(); ok && len(candidates) < deepestCandidates; ok = it.Prev() {
		candidates = append(candidates, v.queue(string(it.Key()[len(prefix)+1:])))
	}
	read := 0
	for q := range v.queues(">", "") {
		read++
		if read > deepestCandidates {
			break
		}
		if q.depthClass() == 0 {
			candidates = append(candidates, q)
		}
	}
	return candidates
}

// staleSearchQueues is how many queues with ready messages one census looks at.
const staleSearchQueues = 2000

// A staleSearch goes round the queues that hold ready messages, a stretch at each census, and remembers the stalest.
// An index by age would cost every hand-out a write.
type staleSearch struct {
	mutex   sync.Mutex
	last    queueName
	stalest []Summary
}

func (s *staleSearch) next(m *Machine, stored log.Reader, count int) []Summary {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	names := map[queueName]bool{}
	for _, known := range s.stalest {
		names[queueName{project: known.Project, subject: known.Subject}] = true
	}
	from := s.last
	looked := 0
	s.last = queueName{}
search:
	for p := range eachProject(stored) {
		if p.name < from.project {
			continue
		}
		if p.name > from.project {
			from.subject = ""
		}
		for name := range m.Read(stored, p.name, 0).matching(tableReady, ">", from.subject) {
			names[queueName{project: p.name, subject: name}] = true
			looked++
			if looked == staleSearchQueues {
				s.last = queueName{project: p.name, subject: name}
				break search
			}
		}
	}
	var found []Summary
	for name := range names {
		summary := m.Read(stored, name.project, 0).Summary(name.subject)
		if summary.ReadySince != 0 && !summary.Rules.Rests() {
			found = append(found, summary)
		}
	}
	slices.SortFunc(found, func(a, b Summary) int {
		return cmp.Or(cmp.Compare(a.ReadySince, b.ReadySince), cmp.Compare(a.Project, b.Project),
			cmp.Compare(a.Subject, b.Subject))
	})
	s.stalest = slices.Clone(found[:min(len(found), count)])
	return s.stalest
}

// Unconsumed counts, by project, the queues that have something to hand out and no consumer. In each project it
// looks at the first staleSearchQueues queues that hold ready messages.
func (m *Machine) Unconsumed(stored log.Reader, consumed func(project, subject string) bool) map[string]int {
	counts := map[string]int{}
	for p := range eachProject(stored) {
		v := m.Read(stored, p.name, 0)
		looked := 0
		for name := range v.matching(tableReady, ">", "") {
			if !consumed(p.name, name) && !v.rules(name).Rests() {
				counts[p.name]++
			}
			looked++
			if looked == staleSearchQueues {
				break
			}
		}
	}
	return counts
}
