package state

import "encoding/binary"

// The keyspace. Numbers are big-endian, so they sort; names end in a zero byte
// when something follows them.
//
//	s                              the cluster's settings
//	p project                      the project's counters and deadlines
//	q project 0 table ...          one of the tables below
const (
	tableBody         = 'b' // block: its payloads, written once
	tableDeadline     = 'd' // subject, time, block: when a block next changes by itself
	tableEvent        = 'e' // event number: a history event
	tableHistoryIndex = 'f' // segment, block, event number: which of its messages the event names
	tableEventSubject = 'g' // page, subject: the page of history has an event of that queue
	tableQueue        = 'h' // subject: the queue's header
	tableState        = 'i' // subject, state, block: the block has messages in that state
	tableKey          = 'k' // period, idempotency key: the first answer
	tableBlock        = 'm' // block: the state of its messages
	tableOutcome      = 'n' // block: the outcome of a queued request
	tableOutcomes     = 'o' // time, block, size: outcomes by age
	tablePolicies     = 'p' // the project's policies
	tableReady        = 'r' // subject: the queue has ready messages
	tableTimer        = 't' // time, subject: when to look at a queue's deadlines
	tableDepth        = 'z' // magnitude, subject: deep queues

	// From format 2. An entity is its length and its name.
	tableBinding         = 'B' // subject: the binding that fills its queue
	tableClearing        = 'C' // subject, entity: some of its messages count as gone, and are being removed
	tableDeclaration     = 'D' // subject: that the queue has been created, and its terms
	tableEntity          = 'E' // subject, entity: its messages by phase
	tableEntityMember    = 'F' // subject, entity, phase, message: those that its record has no room for
	tableTasks           = 'J' // subject: its latest move tasks
	tableReadySets       = 'L' // subject: the ranked messages that could go now, by priority
	tableReadySetMember  = 'M' // subject, priority, place: those that its record has no room for
	tableTopPriority     = 'P' // priority, subject: the highest, above zero, that the queue could hand out
	tableBodyUsers       = 'R' // block: how many blocks share the body that is named after it
	tableSchedule        = 'S' // name: a schedule
	tableScheduleMessage = 'T' // name: its message
	tableScheduleDue     = 'U' // time by the wall clocks, name: when it is next due
	tableWindow          = 'W' // subject: the hand-outs that count against its rate
	tableWindows         = 'X' // time, subject: when that record goes
)

var settingsKey = []byte{'s'}

func projectKey(dst []byte, project string) []byte {
	return append(append(dst, 'p'), project...)
}

// A key is a stored key under construction.
type key []byte

// keyBytes is room for most keys, so that building one allocates once.
const keyBytes = 64

func tableKeyIn(dst []byte, project string, table byte) key {
	return append(append(append(dst, 'q'), project...), 0, table)
}

func newKey(project string, table byte) key {
	return tableKeyIn(make([]byte, 0, keyBytes), project, table)
}

func (k key) number(n uint64) key { return binary.BigEndian.AppendUint64(k, n) }
func (k key) time(ms int64) key   { return k.number(uint64(ms)) }
func (k key) tag(b byte) key      { return append(k, b) }
func (k key) text(s string) key   { return append(k, s...) }
func (k key) name(s string) key   { return append(k.text(s), 0) }

// end returns the first key past all that start with k, whose last byte is
// never 0xff.
func (k key) end() key {
	end := append(key(nil), k...)
	end[len(end)-1]++
	return end
}

// lastNumber reads the number that ends a key.
func lastNumber(k []byte) uint64 { return binary.BigEndian.Uint64(k[len(k)-8:]) }

// timeAt reads the time that starts at an offset in a key.
func timeAt(k []byte, offset int) int64 { return int64(binary.BigEndian.Uint64(k[offset:])) }
