package process

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestJobsShareReadingsOfTheTableThatBeganAfterTheyAsked(t *testing.T) {
	const jobs = 1000
	var readings atomic.Int64
	reader := &tableReader{read: func() (processTable, error) {
		// The table's only process has the number of this reading.
		only := processID{pid: int(readings.Add(1))}
		time.Sleep(20 * time.Millisecond)
		return processTable{bySession: map[int][]processID{1: {only}}}, nil
	}}
	var asking sync.WaitGroup
	for range jobs {
		asking.Go(func() {
			begun := int(readings.Load())
			if table, _ := reader.current(); table.bySession[1][0].pid <= begun {
				t.Errorf("a job got reading %d, which began before it asked", table.bySession[1][0].pid)
			}
		})
	}
	asking.Wait()
	if readings.Load() > jobs/4 {
		t.Errorf("%d jobs took %d readings", jobs, readings.Load())
	}
}
