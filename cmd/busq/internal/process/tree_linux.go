package process

import (
	"os"
	"strings"

	"github.com/prometheus/procfs"
)

// listProcesses reads the system's running processes from /proc.
func listProcesses() ([]processEntry, error) {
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
			markers:   markersAmong(variables),
		})
	}
	return table, nil
}

func markersAmong(variables []string) (markers []string) {
	for _, variable := range variables {
		if strings.HasPrefix(variable, markerPrefix) {
			// A copy lets the rest of the environment be freed.
			markers = append(markers, strings.Clone(variable))
		}
	}
	return markers
}
