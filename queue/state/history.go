package state

import (
	"strconv"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/problem"
)

const (
	// maxHistoryEvents bounds one message's history; the latest are kept.
	maxHistoryEvents = 1000
	// maxFeedScan bounds the events that one read of the feed passes over.
	maxFeedScan = 50_000
	// maxPageProbes bounds the search for a pattern among a page's subjects.
	maxPageProbes = 32
	// maxEventBytes is more than any event takes in an answer.
	maxEventBytes = 32 << 10
	// eventOverheadBytes covers an event's type, time and field names.
	eventOverheadBytes = 128
)

// An Event is one change to some of a queue's messages.
type Event struct {
	Type                string
	At                  int64
	Subject, By, Reason string
	IDs                 []string
}

// Events is a stretch of history, oldest first.
type Events struct {
	Events []Event
	// Gap means that earlier events which belong here are no longer kept.
	Gap bool
	// Next is the feed's cursor for what follows, and More whether anything does.
	Next string
	More bool
}

func (v *View) export(e *event) Event {
	return Event{eventNames[e.kind], e.at, e.subject, e.by, e.reason, v.project().formatIDs(e.ids)}
}

// History returns the events of one message, each naming it alone, to a token
// that may receive from its queue.
func (v *View) History(text string, receive subject.Limit) (history Events, refusal *problem.Refusal) {
	id, b, known := v.locate(text)
	var name string
	if b != nil {
		name = b.subject
	}
	if known {
		for _, number := range v.eventsNaming(id) {
			e := loadEvent(v.stored, v.name, number)
			if name = e.subject; len(e.ids) > 0 { // a purge of a whole queue names none
				e.ids = idList{id}
			}
			history.Events = append(history.Events, v.export(&e))
		}
	}
	switch {
	case name == "":
		return Events{}, problem.Refuse(problem.CodeNotFound, "no message with that id is stored or in this project's history")
	case !receive.Allows(name):
		return Events{}, problem.Refuse(problem.CodeForbidden, "this token may not receive from the message's queue")
	}
	history.Gap = true
	if len(history.Events) > 0 {
		first := history.Events[0].Type
		history.Gap = first != eventNames[eventPushed] && (first != eventNames[eventMoved] || b == nil && len(history.Events) == 1)
	}
	return history, nil
}

// eventsNaming returns the numbers of the kept events that name a message.
func (v *View) eventsNaming(id uint64) (numbers []uint64) {
	span := &v.project().history
	block, i := splitID(id)
	for segment := span.first >> segmentBits; segment <= span.next>>segmentBits; segment++ {
		at := func(block uint64) key { return newKey(v.name, tableHistoryIndex).number(segment).number(block) }
		it := v.stored.Range(at(block).number(span.first), at(block+1))
		for ok := it.First(); ok; ok = it.Next() {
			var named slotSet
			if copy(named[:], it.Value()); named.has(i) {
				numbers = append(numbers[max(0, len(numbers)+1-maxHistoryEvents):], lastNumber(it.Key()))
			}
		}
		it.Close()
	}
	return numbers
}

// A FeedQuery selects events from a project's feed. It starts after the cursor
// if there is one, else at the time Since, else at the oldest event.
type FeedQuery struct {
	Pattern string
	After   string
	Since   int64
	Max     int
}

// Feed returns the project's events in log order.
func (v *View) Feed(query FeedQuery) (feed Events, refusal *problem.Refusal) {
	span := &v.project().history
	from := span.first
	if query.After != "" {
		last, err := strconv.ParseUint(query.After, 10, 64)
		if err != nil || last >= span.next {
			return feed, problem.Refuse(problem.CodeInvalidRequest, "after is not a cursor that this project's feed gave out; send the last answer's next")
		}
		from, feed.Gap = max(from, last+1), last+1 < span.first
	} else if query.Since != 0 {
		from = searchEvents(v.stored, v.project(), func(e event) bool { return e.at >= query.Since })
		feed.Gap = span.first > 1 && query.Since <= span.trimmedThrough
	}

	room := v.reserve(maxEventBytes, min(query.Max*maxEventBytes, MaxAnswerBytes))
	for scanned, full := 0, room == 0; from < span.next && scanned < maxFeedScan && !full; {
		end := min((from>>pageBits+1)<<pageBits, span.next)
		if scanned += maxPageProbes; !v.mayHoldEvents(from, query.Pattern) {
			from = end
			continue
		}
		it := v.stored.Range(newKey(v.name, tableEvent).number(from), newKey(v.name, tableEvent).number(end))
		for ok := it.First(); ok && !full; ok = it.Next() {
			var e event
			if mustDecode(it.Value(), &e); e.at >= query.Since && subject.Matches(query.Pattern, e.subject) {
				bytes := eventOverheadBytes + len(e.subject) + len(e.by) + len(e.reason) + len(e.ids)*(idCharacters+len(`"",`))
				if full = v.Bytes+bytes > room; full {
					break
				}
				feed.Events, v.Bytes = append(feed.Events, v.export(&e)), v.Bytes+bytes
				full = len(feed.Events) >= query.Max
			}
			from, scanned = from+1, scanned+1
		}
		it.Close()
	}
	feed.Next, feed.More = strconv.FormatUint(from-1, 10), from < span.next
	return feed, nil
}

// mayHoldEvents is false if the page of history from an event on is known to have nothing under a pattern.
func (v *View) mayHoldEvents(from uint64, pattern string) bool {
	if first := v.project().indexedFrom; first == 0 || from < first {
		return true
	}
	probes := 0
	for _, matches := range v.search(newKey(v.name, tableEventSubject).number(from>>pageBits), pattern, "") {
		if probes++; matches != nil || probes == maxPageProbes {
			return true
		}
	}
	return false
}
