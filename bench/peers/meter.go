package main

import (
	"log"
	"sync"
	"time"

	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/load"
)

// minIntervals is the fewest intervals that a sustained run reports. A run of under three minutes has shorter intervals.
const minIntervals = 3

func intervalOf(run time.Duration) time.Duration {
	return min(time.Minute, (run / minIntervals).Truncate(time.Second))
}

// A messageCost is what one message cost the nodes. It is zero on a system without /proc.
type messageCost struct {
	// CPUMicroseconds is the sum over the three nodes.
	CPUMicroseconds float64 `json:"cpu_us"`
	// WrittenBytes is what one node wrote to its disk, as the mean of the three.
	WrittenBytes float64 `json:"written_bytes_per_node"`
}

func costPerMessage(total harness.Cost, messages int64) messageCost {
	if messages == 0 {
		return messageCost{}
	}
	return messageCost{
		CPUMicroseconds: float64(total.CPU.Microseconds()) / float64(messages),
		WrittenBytes:    float64(total.WrittenBytes) / nodeCount / float64(messages),
	}
}

// An interval is a stretch of a sustained run, usually a minute.
type interval struct {
	EndSeconds float64     `json:"end_seconds"`
	PerSecond  float64     `json:"per_second"`
	Cost       messageCost `json:"cost"`
}

// A meter follows what a run costs the nodes: in all, and for a sustained run in each interval.
type meter struct {
	nodes    []*harness.Process
	interval time.Duration

	mu    sync.Mutex
	total harness.Cost
	// progress and cost are the readings at the end of the latest interval.
	progress  load.Progress
	cost      harness.Cost
	intervals []interval
}

func (m *meter) read() harness.Cost {
	cost, _ := harness.CostOf(m.nodes...) // Without /proc, the report leaves the costs out.
	return cost
}

// start is called when the measured load begins.
func (m *meter) start() (ended func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	atStart := m.read()
	m.cost = atStart
	return func() { m.total = m.read().Since(atStart) }
}

// observe is called about every second, and ends an interval if one is due.
func (m *meter) observe(now load.Progress) {
	m.mu.Lock()
	defer m.mu.Unlock()
	due := time.Duration(len(m.intervals)+1) * m.interval
	if now.Elapsed.Round(time.Second) >= due {
		m.endInterval(now)
	}
}

// finish returns the intervals. The time after the last whole interval counts as one too, if it is at least half as long.
func (m *meter) finish(result load.Result) []interval {
	m.mu.Lock()
	defer m.mu.Unlock()
	end := load.Progress{Elapsed: time.Duration(result.Seconds * float64(time.Second)), Received: result.Messages}
	if end.Elapsed-m.progress.Elapsed >= m.interval/2 {
		m.endInterval(end)
	}
	return m.intervals
}

func (m *meter) endInterval(now load.Progress) {
	cost := m.read()
	messages := now.Received - m.progress.Received
	ended := interval{
		EndSeconds: now.Elapsed.Seconds(),
		PerSecond:  float64(messages) / (now.Elapsed - m.progress.Elapsed).Seconds(),
		Cost:       costPerMessage(cost.Since(m.cost), messages),
	}
	log.Printf("  until %v: %s a second; a message: %s", now.Elapsed.Round(time.Second), formatRate(ended.PerSecond), ended.Cost)
	m.intervals = append(m.intervals, ended)
	m.progress = now
	m.cost = cost
}
