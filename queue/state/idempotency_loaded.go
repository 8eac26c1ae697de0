package state

import (
	"encoding/binary"
	"iter"

	"github.com/cespare/xxhash/v2"

	"github.com/busq/busq/log"
)

// loadedRuns is what a node keeps in memory of a project's runs of keys, oldest first. Other goroutines read it while
// the state machine applies commands, so only the contents of its filters and its index ever change. Opening, closing
// or dropping a run makes a new loadedRuns.
type loadedRuns struct{ runs []loadedRun }

func (l *loadedRuns) newest() *loadedRun { return &l.runs[len(l.runs)-1] }

type loadedRun struct {
	number uint64
	filter keyFilter
	// slots is the size of the run's index. index is nil if the run is closed, since its index is then stored.
	slots int
	index keyIndex
}

func newOpenRun(number uint64, capacity int) loadedRun {
	index := newKeyIndex(capacity)
	return loadedRun{number: number, filter: newKeyFilter(capacity), slots: len(index), index: index}
}

func (r *loadedRun) add(hash uint64, position int) {
	r.index.add(hash, position)
	r.filter.add(hash)
}

// find returns the record of a hashed key, and its position in the run.
func (r *loadedRun) find(stored log.Reader, project string, hashed []byte) (record keyRecord, position int, found bool) {
	for position := range r.positions(stored, project, xxhash.Sum64(hashed)) {
		if record, found := loadKeyRecord(stored, runKey(newKey(project, tableRunKey), r.number, position, hashed)); found {
			return record, position, true
		}
	}
	return keyRecord{}, 0, false
}

func (r *loadedRun) positions(stored log.Reader, project string, hash uint64) iter.Seq[int] {
	if r.index != nil {
		return r.index.positions(hash)
	}
	return storedPositions(hash, r.slots, func(page int) []byte {
		value, _ := stored.Get(indexPageKey(newKey(project, tableRunKey), r.number, page))
		return value
	})
}

// loadRuns reads the filters of a project's closed runs, and the keys of its open one.
func loadRuns(stored log.Reader, p *project) *loadedRuns {
	runs, loaded := &p.keyRuns, new(loadedRuns)
	for number := runs.first; number < runs.open; number++ {
		closed := loadClosedRun(stored, p.name, number)
		loaded.runs = append(loaded.runs, loadedRun{number: number, filter: decodeKeyFilter(closed.filter), slots: closed.slots})
	}
	if runs.count == 0 {
		return loaded
	}
	open := newOpenRun(runs.open, runs.capacity)
	prefix := newKey(p.name, tableRunKey).number(runs.open).tag(runRecords)
	it := stored.Range(prefix, prefix.end())
	defer it.Close()
	for ok := it.First(); ok; ok = it.Next() {
		rest := it.Key()[len(prefix):]
		position, hashed := binary.BigEndian.Uint64(rest), rest[8:]
		open.add(xxhash.Sum64(hashed), int(position))
	}
	loaded.runs = append(loaded.runs, open)
	return loaded
}

// runsInMemory returns a project's runs, or nil if no command has needed them since the state machine was opened.
func (m *Machine) runsInMemory(project string) *loadedRuns {
	value, _ := m.keyRuns.Load(project)
	loaded, _ := value.(*loadedRuns)
	return loaded
}

// loadedRuns returns the project's runs, and loads them if this is the first call.
func (s *step) loadedRuns() *loadedRuns {
	loaded := s.runsInMemory(s.Project)
	if loaded == nil {
		loaded = loadRuns(s.tx, s.project)
		s.keyRuns.Store(s.Project, loaded)
	}
	return loaded
}

// loadedRuns returns the runs of the view's state. Those in the machine's memory serve unless a run has been opened,
// closed or dropped since the view began. They may then lead to later keys too, which the view does not find.
func (v *View) loadedRuns() *loadedRuns {
	if v.runs == nil {
		v.runs = v.machine.runsInMemory(v.name)
		if v.runs == nil || !v.runs.match(&v.project().keyRuns) {
			v.runs = loadRuns(v.stored, v.project())
		}
	}
	return v.runs
}

// match reports whether these are the runs that a project's record describes.
func (l *loadedRuns) match(runs *keyRuns) bool {
	if uint64(len(l.runs)) != runs.end()-runs.first {
		return false
	}
	if len(l.runs) == 0 {
		return true
	}
	newestIsOpen := l.newest().index != nil
	return l.runs[0].number == runs.first && newestIsOpen == (runs.count > 0)
}
