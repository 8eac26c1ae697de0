package state

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
)

// Idempotency keys are random. In one sorted table, each flush would overlap all the keys before it, and compactions would
// rewrite them again and again. So a project's keys are stored in numbered runs, of which only the newest, the open
// run, takes new keys. Each run has a Bloom filter, so a lookup of a new key seldom reads the store. A run is dropped
// whole once its last key has expired.
//
// The open run closes when it is full, or when it is as old as keyTTL. The next one has room for runGrowth times its
// keys, so a quiet project has small filters, and a busy one has few.
const (
	minRunKeys = 256
	maxRunKeys = 512 << 10
	runGrowth  = 4
)

// keyRuns is the part of a project's record that describes its runs of keys.
type keyRuns struct {
	// The runs from first up to open are closed.
	first, open uint64
	// firstEndedAt is when the first closed run took its last key, if there is such a run.
	firstEndedAt int64
	// The open run has count keys, and room for capacity. It took its first key at openedAt, and its last at lastUsedAt.
	count, capacity      int
	openedAt, lastUsedAt int64
}

func (r *keyRuns) Fields(c *pack.Codec) {
	pack.Uint(c, &r.first)
	pack.Uint(c, &r.open)
	pack.Int(c, &r.firstEndedAt)
	pack.Int(c, &r.count)
	pack.Int(c, &r.capacity)
	pack.Int(c, &r.openedAt)
	pack.Int(c, &r.lastUsedAt)
}

// end returns the number that follows the last run that holds keys.
func (r *keyRuns) end() uint64 {
	if r.count == 0 {
		return r.open
	}
	return r.open + 1
}

// due returns when every key of the oldest run will have expired, or zero if there are no keys.
func (r *keyRuns) due() int64 {
	switch {
	case r.first < r.open:
		return after(r.firstEndedAt, keyTTL) + 1
	case r.count > 0:
		return after(r.lastUsedAt, keyTTL) + 1
	default:
		return 0
	}
}

// A closedRun is the record of a run that takes no more keys. It holds the run's filter, so that a node need not
// read the run's keys after a restart.
type closedRun struct {
	endedAt int64
	filter  []byte
}

func (r *closedRun) Fields(c *pack.Codec) {
	c.Since(3, true)
	pack.Int(c, &r.endedAt)
	pack.Bytes(c, &r.filter)
}

func loadClosedRun(stored log.Reader, project string, number uint64) (run closedRun) {
	load(stored, newKey(project, tableClosedRun).number(number), &run)
	return run
}

// runFilters has the filters of a project's runs, from the run numbered first on. Other goroutines read it while the
// state machine applies commands, so only the filters' bits ever change. Adding or dropping a run makes a new runFilters.
type runFilters struct {
	first   uint64
	filters []keyFilter
}

// rulesOut reports whether a run certainly lacks a key. The receiver may be nil.
func (f *runFilters) rulesOut(run uint64, probe *keyProbe) bool {
	if f == nil || run-f.first >= uint64(len(f.filters)) {
		return false
	}
	return !f.filters[run-f.first].mayHold(probe)
}

// loadedFilters returns a project's filters, or nil if no command has needed them since the state machine was opened.
func (m *Machine) loadedFilters(project string) *runFilters {
	loaded, _ := m.runFilters.Load(project)
	filters, _ := loaded.(*runFilters)
	return filters
}

// filters returns the project's filters. The first call reads those of the closed runs, and the keys of the open one.
func (s *step) filters() *runFilters {
	if loaded := s.loadedFilters(s.Project); loaded != nil {
		return loaded
	}
	runs := &s.project.keyRuns
	loaded := &runFilters{first: runs.first}
	for number := runs.first; number < runs.open; number++ {
		loaded.filters = append(loaded.filters, decodeKeyFilter(loadClosedRun(s.tx, s.Project, number).filter))
	}
	if runs.count > 0 {
		open := newKeyFilter(runs.capacity)
		prefix := newKey(s.Project, tableRunKey).number(runs.open)
		it := s.tx.Range(prefix, newKey(s.Project, tableRunKey).number(runs.open+1))
		for ok := it.First(); ok; ok = it.Next() {
			open.add(xxhash.Sum64(it.Key()[len(prefix):]))
		}
		it.Close()
		loaded.filters = append(loaded.filters, open)
	}
	s.runFilters.Store(s.Project, loaded)
	return loaded
}

// findInRuns returns the latest record of a hashed key in a project's runs. The filters may be nil.
func findInRuns(stored log.Reader, p *project, filters *runFilters, hashed []byte) (keyRecord, bool) {
	probe := newKeyProbe(xxhash.Sum64(hashed))
	for end := p.keyRuns.end(); end > p.keyRuns.first; end-- {
		run := end - 1
		if filters.rulesOut(run, &probe) {
			continue
		}
		if record, found := loadKeyRecord(stored, append(newKey(p.name, tableRunKey).number(run), hashed...)); found {
			return record, true
		}
	}
	return keyRecord{}, false
}

// addToOpenRun stores the record of a hashed key.
func (s *step) addToOpenRun(hashed []byte, record *keyRecord) {
	runs, loaded := &s.project.keyRuns, s.filters()
	if runs.count > 0 && (runs.count >= runs.capacity || reached(after(runs.openedAt, keyTTL), s.now)) {
		s.closeOpenRun(loaded.filters[len(loaded.filters)-1])
	}
	if runs.count == 0 {
		runs.capacity = max(runs.capacity, minRunKeys)
		runs.openedAt = s.now
		loaded = &runFilters{first: loaded.first, filters: append(slices.Clip(loaded.filters), newKeyFilter(runs.capacity))}
		s.runFilters.Store(s.Project, loaded)
	}
	runs.count++
	runs.lastUsedAt = s.now
	loaded.filters[len(loaded.filters)-1].add(xxhash.Sum64(hashed))
	s.append(append(s.scratchKey(tableRunKey).number(runs.open), hashed...), record)
}

func (s *step) closeOpenRun(filter keyFilter) {
	runs := &s.project.keyRuns
	s.tx.SetLarge(s.scratchKey(tableClosedRun).number(runs.open), &closedRun{endedAt: runs.lastUsedAt, filter: filter.encode()})
	if runs.first == runs.open {
		runs.firstEndedAt = runs.lastUsedAt
	}
	runs.open++
	runs.capacity = min(runGrowth*runs.count, maxRunKeys)
	runs.count = 0
}

// trimRuns deletes the runs whose keys have all expired.
func (s *step) trimRuns() {
	runs := &s.project.keyRuns
	first := runs.first
	for reached(runs.due(), s.now) {
		if runs.first == runs.open {
			*runs = keyRuns{first: runs.open + 1, open: runs.open + 1}
			break
		}
		s.tx.Delete(s.scratchKey(tableClosedRun).number(runs.first))
		runs.first++
		runs.firstEndedAt = loadClosedRun(s.tx, s.Project, runs.first).endedAt
	}
	if runs.first == first {
		return
	}
	s.tx.DeleteRange(newKey(s.Project, tableRunKey).number(first), newKey(s.Project, tableRunKey).number(runs.first))
	if loaded := s.loadedFilters(s.Project); loaded != nil {
		s.runFilters.Store(s.Project, &runFilters{first: runs.first, filters: slices.Clone(loaded.filters[runs.first-first:])})
	}
}
