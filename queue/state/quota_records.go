package state

import (
	"encoding/binary"
	"slices"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
)

// From format 3, a project's max_bytes counts four kinds of record beside its messages: the declarations of SQS queues,
// schedules, checkpoints, and the answers to queued requests.
//
// A project may have stored millions of them before format 3, which is too many for one command to count. So they are
// counted a few at a time, in the order of their keys. A command that changes a record adjusts the sum only if the count
// has passed that record's key, because otherwise the count will find the record as it then is.

// countedTables lists the tables of those records, in the order of their keys.
var countedTables = [...]byte{tableDeclaration, tableSchedule, tableCheckpoint, tableOutcomes}

// These are how many old records a Tick counts, and how many any other command does.
const (
	recordsCountedPerTick    = 1024
	recordsCountedPerCommand = 32
)

// recordUsage is what a project's counted records take.
type recordUsage struct {
	bytes int64
	// complete is true once bytes covers every record. Until then it covers those whose keys are no higher than through.
	complete bool
	through  string
}

func (u *recordUsage) Fields(c *pack.Codec) {
	pack.Int(c, &u.bytes)
	pack.Bool(c, &u.complete)
	pack.String(c, &u.through)
}

// chargeRecord accounts for a change in the size of the record with a key, in one of the countedTables.
func (s *step) chargeRecord(at key, bytes int64) {
	if usage := &s.project.records; usage.complete || string(at) <= usage.through {
		usage.bytes += bytes
	}
}

// checkRecordGrowth returns a refusal if the project has no room for its counted records to grow by some bytes.
func (s *step) checkRecordGrowth(bytes int64) *problem.Refusal {
	if !s.format3InForce() {
		return nil
	}
	return s.project.checkGrowth(bytes)
}

// recordBytes returns what an entry of one of the countedTables counts for.
func recordBytes(table byte, at key, value []byte) int64 {
	switch {
	case table == tableSchedule:
		var r scheduleRecord
		mustDecode(value, &r)
		return int64(r.bytes)
	case table == tableCheckpoint:
		var r checkpointRecord
		mustDecode(value, &r)
		return r.bytes()
	case table == tableDeclaration:
		return int64(len(value))
	case len(value) == 0:
		return int64(lastNumber(at)) // an outcome from before format 3 counts with the whole size of its record
	default:
		bytes, _ := binary.Varint(value)
		return bytes
	}
}

// releaseRecord takes the entry with a key off the sum, if there is one. The caller then deletes or replaces it.
func (s *step) releaseRecord(table byte, at key) {
	if !s.format3InForce() {
		return
	}
	if value, found := s.tx.Get(at); found {
		s.chargeRecord(at, -recordBytes(table, at, value))
	}
}

// deleteRecord deletes an entry of one of the countedTables, and takes it off the sum.
func (s *step) deleteRecord(table byte, at key) {
	s.releaseRecord(table, at)
	s.tx.Delete(at)
}

// answerBytes is what an outcome counts for. One that only says why there is no answer is free, like history, so that
// purging requests always makes room.
func (o *Outcome) answerBytes() int64 {
	if o.Verdict == Unanswered || o.Verdict == Cancelled {
		return 0
	}
	return int64(len(o.Payload) + len(o.Message))
}

// indexOutcome writes an outcome's entry in tableOutcomes. From format 3 its value is what the outcome counts for.
func (s *step) indexOutcome(at key, outcome *Outcome) {
	var value []byte
	if s.format3InForce() {
		value = binary.AppendVarint(nil, outcome.answerBytes())
		s.releaseRecord(tableOutcomes, at) // a redriven request can end twice within a millisecond
		s.chargeRecord(at, outcome.answerBytes())
	}
	s.tx.Set(at, value)
}

// countOldRecords goes on counting the records that the project stored before format 3, if some are left.
func (s *step) countOldRecords(command Command) {
	usage := &s.project.records
	if usage.complete || !s.format3InForce() {
		return
	}
	left := recordsCountedPerCommand
	if command.kind() == kindTick {
		left = recordsCountedPerTick
	}
	for _, table := range countedTables {
		left -= s.countTable(table, left)
		if left == 0 {
			return
		}
	}
	usage.complete = true
	usage.through = ""
}

// countTable counts up to limit of a table's records that have not been counted, and returns how many it counted.
func (s *step) countTable(table byte, limit int) (counted int) {
	usage := &s.project.records
	prefix := newKey(s.Project, table)
	from := key(usage.through).tag(0)
	switch {
	case string(from) >= string(prefix.end()):
		return 0
	case string(from) > string(prefix):
	case table == tableOutcomes:
		from = slices.Clip(prefix).time(s.project.oldestOutcome) // this passes over the deleted keys before it
	default:
		from = prefix
	}
	it := s.tx.Range(from, prefix.end())
	defer it.Close()
	for ok := it.First(); ok && counted < limit; ok = it.Next() {
		usage.bytes += recordBytes(table, it.Key(), it.Value())
		usage.through = string(it.Key())
		counted++
	}
	return counted
}

// UncountedProjects returns the projects whose max_bytes does not yet count all the records that they stored before
// format 3. Each Tick counts more of them.
func UncountedProjects(stored log.Reader) (names []string) {
	for p := range eachProject(stored) {
		if p.hasUncountedRecords() {
			names = append(names, p.name)
		}
	}
	return names
}

// HasUncountedRecords reports whether the project is one of the UncountedProjects.
func (v *View) HasUncountedRecords() bool { return v.project().hasUncountedRecords() }

func (p *project) hasUncountedRecords() bool {
	return !p.records.complete && (p.lastDeclaration != 0 || p.schedules != 0 || p.oldestOutcome != 0)
}
