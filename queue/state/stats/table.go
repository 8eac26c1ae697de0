// Package stats counts what happens in each queue, by minute for the last hour, and in totals for metrics.
//
// The figures are not part of the state. They are kept in memory only, no command reads them, and each node has its
// own, counted from the commands that it has applied since it started.
//
// The goroutine that applies commands gathers events in a buffer that only it uses, and merges equal neighbours, so the
// messages of a block usually make one event. It takes the table's lock once for each log entry, to count the buffer.
// A reader holds that lock only while it copies.
package stats

import (
	"container/list"
	"sync"
)

const (
	// MaxQueues is how many queues have figures by minute. Past it, the queue that was active longest ago is forgotten.
	MaxQueues = 1000
	// maxBuffered is how many events are gathered before they are counted, even if their log entry has more.
	maxBuffered = 1024
)

// A Name identifies a queue.
type Name struct{ Project, Subject string }

// A Kind says what happened to some messages.
type Kind uint8

// These are the kinds of event.
const (
	// Stored means that the messages entered the queue.
	Stored Kind = iota
	// Locked and Taken mean that they were handed out. A message that is taken is also done.
	Locked
	Taken
	// Finished and Failed mean that an attempt has ended.
	Finished
	Failed
	Died
	Expired
	// serialsIssued names no message; see NoteSerials.
	serialsIssued
)

// An Event is something that happened to messages of one queue.
type Event struct {
	Queue Name
	Kind  Kind
	// Serial is that of the command that began the wait or the attempt which the event ends. It is zero if there is none.
	Serial uint64
	// ReadySince is when the wait began, for a hand-out whose Serial is zero or has no known time.
	ReadySince int64
	// LateBy is how many milliseconds ago the attempt really ended, since a lapse may be applied late.
	LateBy int64
}

// A repeatedEvent is an event, and the number of messages or serials that it stands for.
type repeatedEvent struct {
	Event
	count uint64
}

// A Table has one node's figures. One goroutine calls BeginEntry, Add, NoteSerials, Publish and SkipAhead. Any may
// call the other methods. Add and NoteSerials do nothing to a nil Table.
type Table struct {
	// buffered are the events of the log entry whose time is in entryClock. The mutex guards neither field.
	buffered   []repeatedEvent
	entryClock Clock

	mutex  sync.Mutex
	queues map[Name]*queue
	// byActivity lists each *queue, the most recently active first.
	byActivity list.List
	// minute is the number of the latest minute in which anything was counted.
	minute int64
	totals namedTotals
}

// New returns an empty table.
func New() *Table {
	return &Table{queues: map[Name]*queue{}, totals: namedTotals{named: map[Name]*series{}}}
}

// BeginEntry gives the time of the events that follow.
func (t *Table) BeginEntry(clock Clock) {
	t.Publish()
	t.entryClock = clock
}

// Add notes that an event happened to a number of messages. Readers see it after the next Publish.
func (t *Table) Add(event Event, messages int) {
	if t == nil {
		return
	}
	if last := len(t.buffered) - 1; last >= 0 && t.buffered[last].Event == event {
		t.buffered[last].count += uint64(messages)
		return
	}
	if len(t.buffered) == maxBuffered {
		t.Publish()
	}
	t.buffered = append(t.buffered, repeatedEvent{Event: event, count: uint64(messages)})
}

// NoteSerials says that a command which used a queue has raised its project's last serial from before to last. That is
// how the table knows the time of an Event's Serial.
func (t *Table) NoteSerials(queue Name, before, last uint64) {
	t.Add(Event{Queue: queue, Kind: serialsIssued, Serial: last}, int(last-before))
}

// Publish counts the events that have been added.
func (t *Table) Publish() {
	if len(t.buffered) == 0 {
		return
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.minute = max(t.minute, t.entryClock.minute())
	t.reviewNames()
	for i := range t.buffered {
		t.count(&t.buffered[i])
	}
	clear(t.buffered)
	t.buffered = t.buffered[:0]
}

// SkipAhead says that the node has been given a snapshot in place of some commands. The table cannot know when the
// attempts that are under way began, so it will not time them.
func (t *Table) SkipAhead() {
	t.Publish()
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, q := range t.queues {
		q.serials.reset()
	}
}

func (t *Table) count(e *repeatedEvent) {
	now := t.entryClock.Now
	if e.Kind == serialsIssued {
		if q := t.queues[e.Queue]; q != nil {
			q.serials.add(e.Serial-e.count, e.Serial, now)
		}
		return
	}
	q := t.activate(e.Queue)
	q.advance(t.minute)
	q.recentEvents += e.count
	q.series.recentEvents += e.count
	if verb, counted := e.Kind.verb(); counted {
		q.present.Counts[verb] += e.count
		q.series.Counts[verb] += e.count
	}
	began, known := q.serials.timeOf(e.Serial, now)
	switch {
	case e.Kind == Locked || e.Kind == Taken:
		if !known {
			began = e.ReadySince
		}
		waited := max(0, now-began)
		q.waits.add(waited, e.count)
		q.series.Wait.add(waited, e.count)
	case known:
		ran := max(0, now-e.LateBy-began)
		q.runs.add(ran, e.count)
		q.series.Run.add(ran, e.count)
	}
}

// activate returns a queue's figures, and makes it the most recently active. If the table is full, a new queue takes over
// the memory of the least recently active one.
func (t *Table) activate(name Name) *queue {
	if front := t.byActivity.Front(); front != nil && queueAt(front).name == name {
		return queueAt(front)
	}
	q := t.queues[name]
	if q == nil {
		if len(t.queues) < MaxQueues {
			q = new(queue)
			q.place = t.byActivity.PushBack(q)
		} else {
			q = queueAt(t.byActivity.Back())
			delete(t.queues, q.name)
		}
		q.reset(name, t.totals.seriesFor(name))
		t.queues[name] = q
	}
	t.byActivity.MoveToFront(q.place)
	return q
}

func queueAt(place *list.Element) *queue { return place.Value.(*queue) }
