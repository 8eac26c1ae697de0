package queue

import (
	"context"
	"hash/maphash"
	"runtime"
)

// A cost says whether a reading looks a few records up, or may go through many.
type cost bool

const (
	lookup   cost = false
	scanning cost = true
)

// scanTurns keeps scans from taking the cores that the log needs. A query that scans waits for three turns, in order:
// its queue's, its project's, and one of the node's. So many scans of one queue hold up the project's other queries by
// only one scan, and likewise one project's scans hold up other projects'. Queues and projects share turns by hash.
type scanTurns struct {
	seed      maphash.Seed
	byTarget  [256]turn
	byProject [64]turn
	node      turn
	// histories bounds a project's reads of histories on the node that takes the calls. Decoding a long history and writing
	// it as JSON costs that node as much as reading it costs the leader, so they could otherwise pile up there.
	histories [64]turn
}

// maxHistoryReads is how many histories one project may be reading through one node.
const maxHistoryReads = 4

// A turn is a semaphore, whose capacity is the number of scans that may hold it at once.
type turn chan struct{}

func newScanTurns() *scanTurns {
	turns := &scanTurns{seed: maphash.MakeSeed(), node: make(turn, max(2, runtime.GOMAXPROCS(0)/2))}
	for i := range turns.byTarget {
		turns.byTarget[i] = make(turn, 1)
	}
	for i := range turns.byProject {
		turns.byProject[i] = make(turn, 1)
	}
	for i := range turns.histories {
		turns.histories[i] = make(turn, maxHistoryReads)
	}
	return turns
}

// awaitHistory waits until a project may read one more history through this node.
func (t *scanTurns) awaitHistory(ctx context.Context, project string) (release func(), err error) {
	reads := t.histories[maphash.String(t.seed, project)%uint64(len(t.histories))]
	select {
	case reads <- struct{}{}:
		return func() { <-reads }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// run calls scan once it has all three turns.
func (t *scanTurns) run(ctx context.Context, project, target string, scan func()) error {
	for _, next := range [...]turn{
		t.byTarget[maphash.Comparable(t.seed, [2]string{project, target})%uint64(len(t.byTarget))],
		t.byProject[maphash.String(t.seed, project)%uint64(len(t.byProject))],
		t.node,
	} {
		select {
		case next <- struct{}{}:
			defer func() { <-next }()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	scan()
	return nil
}
