package process

import (
	"os"
	"slices"

	"github.com/prometheus/procfs"
)

// listProcesses reads the system's running processes from /proc.
func listProcesses(marker string) ([]processEntry, error) {
	// An empty folder at /proc would look like a system on which nothing runs.
	if _, err := os.Stat("/proc/self"); err != nil {
		return nil, err
	}
	all, err := procfs.AllProcs()
	if err != nil {
		return nil, err
	}
	var table []processEntry
	for _, process := range all {
		stat, err := process.Stat()
		// A process whose first thread has ended shows as a zombie, although its other threads may still run.
		if err != nil || stat.State == "Z" && stat.NumThreads <= 1 {
			continue
		}
		variables, _ := process.Environ() // Those of another user's process cannot be read.
		table = append(table, processEntry{
			processID: processID{pid: stat.PID, startedAt: stat.Starttime},
			parent:    stat.PPID,
			session:   stat.Session,
			hasMarker: slices.Contains(variables, marker),
		})
	}
	return table, nil
}
