package process

import "sync"

// A processID names one process. It includes the start time, because the system gives a number out again.
type processID struct {
	pid       int
	startedAt uint64
}

// A processEntry is one running process of the system.
type processEntry struct {
	processID
	parent, session int
	// markers are the process's variables that start with markerPrefix.
	markers []string
}

// A processTable is the system's running processes at one moment. Nothing changes it once it has been read.
type processTable struct {
	running             map[processID]bool
	byParent, bySession map[int][]processID
	byMarker            map[string][]processID
}

func readProcessTable() (processTable, error) {
	entries, err := listProcesses()
	table := processTable{
		running: map[processID]bool{}, byParent: map[int][]processID{}, bySession: map[int][]processID{},
		byMarker: map[string][]processID{},
	}
	for _, entry := range entries {
		table.running[entry.processID] = true
		table.byParent[entry.parent] = append(table.byParent[entry.parent], entry.processID)
		table.bySession[entry.session] = append(table.bySession[entry.session], entry.processID)
		for _, marker := range entry.markers {
			table.byMarker[marker] = append(table.byMarker[marker], entry.processID)
		}
	}
	return table, err
}

// A tableReader lets jobs that end together share each reading of the process table. If each read it alone, the work of
// stopping them would grow with the square of their number.
type tableReader struct {
	read func() (processTable, error)
	// reading is held while the table is read.
	reading sync.Mutex

	mu sync.Mutex
	// next is the reading that callers wait for and that has not begun, or nil.
	next func() (processTable, error)
}

var systemTable = &tableReader{read: readProcessTable}

// current returns a table that was read after the call began, so it lacks no process that was running by then.
func (r *tableReader) current() (processTable, error) {
	r.mu.Lock()
	if r.next == nil {
		r.next = sync.OnceValues(r.readNext)
	}
	next := r.next
	r.mu.Unlock()
	return next()
}

func (r *tableReader) readNext() (processTable, error) {
	r.reading.Lock()
	defer r.reading.Unlock()
	r.mu.Lock()
	r.next = nil
	r.mu.Unlock()
	return r.read()
}
