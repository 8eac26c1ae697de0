package state

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/busq/busq/log/pack"
)

// History is two tables. Events are numbered in log order, one for each call,
// queue and kind of change. The history index lists, for each block, the events that
// name its messages. It is cut into segments by event number, so that old
// history goes with a range delete and finding a message's events takes one
// seek a segment.
//
// From format 2 a third table lists the subjects in each page of events, so that a reader of the feed can pass
// over those that hold nothing for it.
const (
	segmentBits = 17
	pageBits    = 13
)

type eventType uint8

// These numbers are stored.
const (
	eventPushed eventType = iota
	eventLocked
	eventExtended
	eventReleased
	eventLapsed
	eventDeleted
	eventTaken
	eventExpired
	eventDead
	eventRedriven
	eventReplied
	eventPurged
	eventReplaced
	eventMoved
	eventSkipped
)

var eventNames = [...]string{
	"pushed", "locked", "extended", "released", "lapsed", "deleted",
	"taken", "expired", "dead", "redriven", "replied", "purged", "replaced", "moved", "skipped",
}

type event struct {
	kind                eventType
	at                  int64
	subject, by, reason string
	ids                 idList
	// offset is the size of all history before this event, trimmed or not.
	offset int64
}

func (e *event) Fields(c *pack.Codec) {
	pack.Uint(c, &e.kind)
	pack.Int(c, &e.at)
	pack.String(c, &e.subject)
	pack.String(c, &e.by)
	pack.String(c, &e.reason)
	e.ids.Fields(c)
	pack.Int(c, &e.offset)
}

// A slotSet is some of a block's slots.
type slotSet [maxBlockMessages / 8]byte

func (s *slotSet) add(i int)      { s[i/8] |= 1 << (i % 8) }
func (s *slotSet) has(i int) bool { return s[i/8]&(1<<(i%8)) != 0 }

// A journal gathers a step's changes into as few events as it can.
type journal struct {
	events []*event
	last   *event
	open   map[eventName]*event
}

type eventName struct {
	kind            eventType
	subject, reason string
}

func (e *event) name() eventName { return eventName{e.kind, e.subject, e.reason} }

// record notes a change to one message.
func (s *step) record(kind eventType, b *block, i int, reason string) {
	s.recordID(kind, b.subject, b.id(i), reason)
}

func (s *step) recordID(kind eventType, subject string, id uint64, reason string) {
	j, name := &s.journal, eventName{kind, subject, reason}
	e := j.last
	if e != nil && e.name() != name {
		if j.open == nil {
			j.open = map[eventName]*event{}
		}
		j.open[e.name()] = e
		e = j.open[name]
	}
	if e == nil || len(e.ids) == maxListedIDs {
		e = &event{kind: kind, subject: subject, reason: reason}
		j.events = append(j.events, e)
	}
	e.ids, j.last = append(e.ids, id), e
}

// writeJournal stores the gathered events: first the causes, then the deaths,
// expiries, replacements and skips that follow from them.
func (s *step) writeJournal() {
	for _, consequences := range [...]bool{false, true} {
		for _, e := range s.journal.events {
			if (e.kind == eventDead || e.kind == eventExpired || e.kind == eventReplaced || e.kind == eventSkipped) == consequences {
				s.writeEvent(e)
			}
		}
	}
	s.journal = journal{}
}

// writeEvent stores an event and its entries in the history index, and returns its number.
func (s *step) writeEvent(e *event) uint64 {
	span := &s.project.history
	number := span.next
	if s.Stamp.Settings.HistoryRetention <= 0 {
		// Using up a number shows the gap to those who follow the feed.
		s.trimHistory(span.next)
		span.first, span.next, span.trimmedThrough = number+1, number+1, s.now
		return number
	}
	slices.Sort(e.ids)
	e.at, e.by, e.offset = s.now, s.By, span.endOffset
	s.put(s.tx, s.scratchKey(tableEvent).number(number), e)
	span.next++
	span.endOffset += int64(len(s.key) + len(s.value))
	span.oldestAt = earlier(span.oldestAt, s.now)
	for rest := e.ids; len(rest) > 0; {
		var named slotSet
		first, _ := splitID(rest[0])
		for ; len(rest) > 0 && rest[0]>>slotBits == first; rest = rest[1:] {
			named.add(int(rest[0] % maxBlockMessages))
		}
		s.writeHistoryIndex(number, first, named)
	}
	if !s.replayingFormat1() {
		s.indexSubject(number, e.subject)
	}
	s.trimHistoryBySize()
	if recorded := &s.result.Effects.Recorded; s.wantResult && (len(*recorded) == 0 || (*recorded)[len(*recorded)-1] != e.subject) {
		*recorded = append(*recorded, e.subject)
	}
	return number
}

func (s *step) writeHistoryIndex(eventNumber, block uint64, named slotSet) {
	if span := &s.project.history; eventNumber >= span.first {
		at := s.scratchKey(tableHistoryIndex).number(eventNumber >> segmentBits).number(block).number(eventNumber)
		value := append(s.value[:0], bytes.TrimRight(named[:], "\x00")...)
		s.tx.Set(at, value)
		span.endOffset += int64(len(at) + len(value))
	}
}

func (s *step) indexSubject(event uint64, subject string) {
	s.project.indexedFrom = cmp.Or(s.project.indexedFrom, event)
	// Writing the entry again changes nothing, so it is only to save time that the queue remembers.
	if q, page := s.queue(subject), event>>pageBits; q.indexedAt <= s.project.history.first || (q.indexedAt-1)>>pageBits != page {
		q.indexedAt = event + 1
		s.tx.Set(s.scratchKey(tableEventSubject).number(page).text(subject), nil)
	}
}
