package log

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// rangeGarbageBytes stands in for a deleted range, whose size is unknown.
	rangeGarbageBytes = 1 << 20
	// maxSpans bounds the parts of the keyspace that are told apart.
	maxSpans = 64
	// serialBytes is the number that ends a key. What precedes it names its span.
	serialBytes = 8
)

// garbage remembers where large values were deleted. Pebble compacts only as new
// writes push it to, so a queue that drains and goes quiet would keep its disk.
type garbage struct {
	mutex sync.Mutex
	spans map[string]*span
	bytes int64
}

type span struct{ first, last []byte }

func (g *garbage) add(first, last []byte, size int64) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.bytes += size
	name := first[:max(len(first)-serialBytes, 0)]
	s := g.spans[string(name)]
	if s == nil && len(g.spans) >= maxSpans {
		name, s = nil, g.spans[""]
	}
	if s == nil {
		if g.spans == nil {
			g.spans = map[string]*span{}
		}
		s = &span{first: bytes.Clone(first)}
		g.spans[string(name)] = s
	}
	if bytes.Compare(first, s.first) < 0 {
		s.first = append(s.first[:0], first...)
	}
	if bytes.Compare(last, s.last) > 0 {
		s.last = append(s.last[:0], last...)
	}
}

// take returns the spans and forgets them, if they hold at least some bytes.
func (g *garbage) take(minBytes int64) (spans map[string]*span) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.bytes >= minBytes {
		spans = g.spans
		g.spans = nil
		g.bytes = 0
	}
	return spans
}

// reclaim compacts where at least some bytes have been deleted.
func (s *State) reclaim(ctx context.Context, minBytes int64) (err error) {
	g := s.acquire()
	defer s.release(g)
	for _, span := range s.garbage.take(minBytes) {
		if err == nil {
			err = g.Compact(ctx, span.first, append(span.last, 0), false)
		}
		if err != nil {
			s.garbage.add(span.first, span.last, minBytes)
		}
	}
	return err
}

// findGarbage finds what was deleted but not reclaimed before the last stop. The
// tables say how much their tombstones cover, so it reads none of their contents.
func (s *State) findGarbage() error {
	g := s.acquire()
	defer s.release(g)
	levels, err := g.SSTables(pebble.WithProperties())
	for _, table := range slices.Concat(levels...) {
		if covered := int64(table.Properties.RawPointTombstoneValueSize); covered >= quietGarbageBytes {
			s.garbage.add(table.Smallest.UserKey, table.Largest.UserKey, covered)
		}
	}
	return err
}
