package bus

import (
	"context"
	"slices"
	"sort"
	"time"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/problem"
)

// A subscription with Retained gets the stored values of its patterns when it is made, and again for the patterns that
// it gains. There may be more values than a buffer holds, so they are read in pages, as the subscriber's polls ask for them.
//
// One number keeps the stored values and the live ones apart: the Order of the project's newest value, taken just after
// the subscription began to hear the patterns. Values up to that number come from the pages, and later ones come live.
// A page may be read long afterwards. A value that has been replaced by then is missing from it, and its replacement
// is among the live messages, which are held back until the last page. So no value comes twice, or after a newer one.

const (
	// maxBackfills bounds the changes of patterns whose values one subscription has yet to read.
	maxBackfills = 16
	// A backfill puts this many values, or bytes of them, in the buffer without waiting for a poll.
	eagerValues     = 1000
	eagerValueBytes = 1 << 20
)

var errTooManyBackfills = problem.Refuse(problem.CodeOverloaded,
	"the subscription has not yet read the retained values of its last %d changes of patterns; poll it first", maxBackfills)

// A backfill is the reading of the stored values for some patterns. Its subscription's lock guards it.
type backfill struct {
	// gained has the patterns to read, and had has the subscription's earlier ones, whose values it knows already.
	gained, had []string
	// started is true once lastOrder and minPageSerial are known.
	started bool
	// lastOrder is the highest Order that comes from the pages.
	lastOrder uint64
	// minPageSerial rules out the cached pages that were read before lastOrder was taken.
	minPageSerial uint64

	// current is the index in gained of the pattern that is being read, and position is how far that has got.
	current  int
	position ValuePosition
}

func (f *backfill) finished() bool { return f.current == len(f.gained) }

// supplies reports whether a live change is one that the pages already account for.
func (f *backfill) supplies(value *ValuePosition) bool {
	return f.started && value.Order <= f.lastOrder && matchesAny(f.gained, value.Subject) && !matchesAny(f.had, value.Subject)
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return subject.Matches(pattern, name) })
}

// addBackfill begins to hold live messages back. It must be called before the subscription hears the gained patterns.
func (s *subscription) addBackfill(gained, had []string) *backfill {
	if len(s.backfills) >= maxBackfills && s.backfills[0].finished() {
		s.backfills = slices.Delete(s.backfills, 0, 1)
	}
	f := &backfill{gained: gained, had: had}
	s.backfills = append(s.backfills, f)
	s.holding = true
	return f
}

func (s *subscription) unfinishedBackfills() int {
	count := 0
	for _, f := range s.backfills {
		if !f.finished() {
			count++
		}
	}
	return count
}

// startBackfill fixes the number that divides stored values from live ones, and buffers the first of the stored values.
func (s *subscription) startBackfill(ctx context.Context, f *backfill) error {
	defer s.keepAlive()()
	lastOrder, err := s.bus.values.LastOrder(ctx, s.destination.project)
	if err != nil {
		return err
	}
	defer s.bus.shed()
	s.mu.Lock()
	defer s.mu.Unlock()
	f.started = true
	f.lastOrder = lastOrder
	f.minPageSerial = s.bus.pages.nextSerial()
	s.held.removeIf(func(m *bufferedMessage) bool { return m.value != nil && f.supplies(m.value) })
	defer s.wake()
	return s.fill(ctx, s.buffer.removed, len(s.buffer.messages)+eagerValues, s.buffer.bytes+eagerValueBytes)
}

// keepAlive stops the subscription from ending as idle, until the function that it returns is called.
func (s *subscription) keepAlive() (done func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.open--
		s.closedAt = time.Now()
		s.updateAvailability(s.closedAt)
	}
}

// withoutBackfilled returns the live messages that no backfill supplies. It leaves the given slice alone.
func (s *subscription) withoutBackfilled(messages []*bufferedMessage) []*bufferedMessage {
	if len(messages) == 0 || messages[0].value == nil {
		return messages // one offer holds either changes to values or other messages, never both
	}
	// Changes arrive in order, so a finished backfill is of no more use once a later change has come.
	first := messages[0].value.Order
	s.backfills = slices.DeleteFunc(s.backfills, func(f *backfill) bool { return f.finished() && f.lastOrder < first })
	return slices.DeleteFunc(slices.Clone(messages), func(m *bufferedMessage) bool {
		return slices.ContainsFunc(s.backfills, func(f *backfill) bool { return f.supplies(m.value) })
	})
}

// fill adds stored values to the buffer until it has maxMessages or maxBytes after a cursor. After the last value it adds
// the held messages. The caller holds s.mu, which fill releases while it waits for a page.
func (s *subscription) fill(ctx context.Context, cursor uint64, maxMessages, maxBytes int) error {
	for s.holding && s.ended == nil {
		at := slices.IndexFunc(s.backfills, func(f *backfill) bool { return !f.finished() })
		if at < 0 {
			s.releaseHeld(cursor)
			return nil
		}
		f := s.backfills[at]
		unread, unreadBytes := s.buffer.sizeAfter(cursor)
		// Half of a buffer stays free, so that adding a value never pushes out an unread message.
		room := min(maxMessages, maxBufferedMessages/2) - unread
		roomBytes := min(maxBytes, maxBufferedBytes/2) - unreadBytes
		if !f.started || room <= 0 || roomBytes <= 0 {
			return nil
		}

		current := f.current
		position := f.position
		name := pageSetName{project: s.destination.project, pattern: f.gained[current]}
		s.mu.Unlock()
		page, err := s.bus.pages.get(ctx, s.bus.values, name, position, f.minPageSerial)
		s.mu.Lock()
		if err != nil {
			return err
		}
		// Another poll may have used the same page meanwhile.
		if s.ended == nil && f.current == current && f.position == position {
			values := f.take(page, room, roomBytes)
			s.buffer.add(values...)
			s.bus.delivered.Add(uint64(len(values)))
			s.evictExcess()
		}
	}
	return nil
}

// take returns the backfill's next values from a page, up to a number or a size, and moves the backfill past them.
func (f *backfill) take(page *valuePage, maxValues, maxBytes int) []*bufferedMessage {
	// A value that matches several patterns comes under the first of them.
	pattern := f.gained[f.current]
	earlier := slices.DeleteFunc(slices.Concat(f.had, f.gained[:f.current]), func(other string) bool {
		return !subject.Overlap(other, pattern)
	})
	start := sort.Search(len(page.values), func(i int) bool { return f.position.before(page.values[i].value) })
	taken := make([]*bufferedMessage, 0, min(maxValues, len(page.values)-start))
	bytes := 0
	for _, m := range page.values[start:] {
		if len(taken) == maxValues || bytes >= maxBytes {
			return taken
		}
		f.position = *m.value
		if m.value.Order <= f.lastOrder && !matchesAny(earlier, m.value.Subject) {
			taken = append(taken, m)
			bytes += len(m.fields)
		}
	}
	f.position = page.end
	if !page.more {
		f.current++
		f.position = ValuePosition{}
	}
	return taken
}

// releaseHeld moves the held messages into the buffer, unless the subscriber must first read what is after its cursor.
func (s *subscription) releaseHeld(cursor uint64) {
	lost := s.held.removed
	unread, unreadBytes := s.buffer.sizeAfter(cursor)
	if unread > 0 && (lost > 0 || s.held.exceeds(maxBufferedMessages-unread, maxBufferedBytes-unreadBytes)) {
		return
	}
	if lost > 0 {
		// A poll reports a loss as a gap in the numbers, and a buffer can have a gap only before its first message.
		s.buffer.removeAll()
		s.buffer.removed += lost
	}
	s.buffer.add(s.held.messages...)
	s.held.removeAll()
	s.held.removed = 0
	s.holding = false
	s.evictExcess()
	s.wake()
}
