package state

import (
	"cmp"
	"slices"

	"github.com/busq/busq/log"
)

// deepestCandidates bounds the queues that a census reads from each of a
// project's two tables.
const deepestCandidates = 256

// A Census is the whole cluster's counts, for metrics.
type Census struct {
	Totals Counts
	// Deepest is the queues with the most messages, deepest first. Among very
	// many queues of about one depth, the choice is arbitrary.
	Deepest []Summary
}

// Census counts all projects, in time that does not grow with their queues.
func (m *Machine) Census(stored log.Reader, deepest int) (census Census) {
	var totals tally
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
	return census
}

func (v *View) deepCandidates() (candidates []*queue) {
	prefix := newKey(v.name, tableDepth)
	it := v.stored.Range(prefix, prefix.end())
	defer it.Close()
	for ok := it.Last(); ok && len(candidates) < deepestCandidates; ok = it.Prev() {
		candidates = append(candidates, v.queue(string(it.Key()[len(prefix)+1:])))
	}
	read := 0
	for q := range v.queues(">", "") {
		if read++; read > deepestCandidates {
			break
		}
		if q.magnitude() == 0 {
			candidates = append(candidates, q)
		}
	}
	return candidates
}
