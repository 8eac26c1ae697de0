package harness

import (
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/procfs"
)

// Usage is the memory that a process holds, and the processor time that it has used since it started.
type Usage struct {
	ResidentBytes     int64
	PeakResidentBytes int64
	CPU               time.Duration
}

// Usage reads the process's usage from /proc, so it needs Linux.
func (p *Process) Usage() (Usage, error) {
	process, err := procfs.NewProc(p.pid)
	if err != nil {
		return Usage{}, err
	}
	stat, statErr := process.Stat()
	status, statusErr := process.NewStatus()
	usage := Usage{ResidentBytes: int64(status.VmRSS), PeakResidentBytes: int64(status.VmHWM), CPU: processorTime(stat)}
	return usage, errors.Join(statErr, statusErr)
}

// A Cost is the processor time that some processes have used, and the bytes that they have written to disk.
type Cost struct {
	CPU time.Duration
	// WrittenBytes counts whole pages, as the disk receives them. It leaves out the file system's own journal.
	WrittenBytes int64
}

// Since returns the part of the cost that came after an earlier reading.
func (c Cost) Since(earlier Cost) Cost {
	return Cost{CPU: c.CPU - earlier.CPU, WrittenBytes: c.WrittenBytes - earlier.WrittenBytes}
}

// CostOf adds up the costs of the processes and of the children that they are running, which matters for a server that
// is started by a shell script. It needs Linux.
func CostOf(processes ...*Process) (Cost, error) {
	groups := map[int]bool{}
	for _, p := range processes {
		groups[p.pid] = true
	}
	all, err := procfs.AllProcs()
	if err != nil {
		return Cost{}, err
	}
	var total Cost
	for _, process := range all {
		stat, err := process.Stat()
		if err != nil || !groups[stat.PGRP] {
			continue // An error means that the process has just ended.
		}
		total.CPU += processorTime(stat)
		if io, err := process.IO(); err == nil {
			total.WrittenBytes += int64(io.WriteBytes) - io.CancelledWriteBytes
		}
	}
	return total, nil
}

// Processes lists the latest process of each node.
func (c *Cluster) Processes() []*Process {
	var processes []*Process
	for _, node := range c.Nodes {
		processes = append(processes, node.Process)
	}
	return processes
}

// PeakResidentBytes returns the most memory that any node has held since its latest start.
func (c *Cluster) PeakResidentBytes() (int64, error) {
	var peak int64
	for _, node := range c.Nodes {
		usage, err := node.Usage()
		if err != nil {
			return 0, fmt.Errorf("node %s: %w", node.ID, err)
		}
		peak = max(peak, usage.PeakResidentBytes)
	}
	return peak, nil
}

func processorTime(stat procfs.ProcStat) time.Duration {
	return time.Duration(stat.CPUTime() * float64(time.Second))
}
