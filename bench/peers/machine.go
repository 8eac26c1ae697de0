package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/prometheus/procfs"

	"github.com/busq/busq/bench/load"
)

const (
	quietWindow = 100 * time.Millisecond
	// quietCores is the load below which the machine counts as quiet.
	quietCores   = 0.35
	maxQuietWait = 2 * time.Second

	syncSamples = 500
	syncBytes   = 256
)

// awaitQuiet lets the last run's compactions end, so that they are not charged to the next system. It needs /proc.
func awaitQuiet(ctx context.Context) {
	for deadline := time.Now().Add(maxQuietWait); ctx.Err() == nil && time.Now().Before(deadline); {
		before, err := busySeconds()
		time.Sleep(quietWindow)
		if after, _ := busySeconds(); err != nil || after-before < quietCores*quietWindow.Seconds() {
			return
		}
	}
}

func busySeconds() (float64, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, err
	}
	stat, err := proc.Stat()
	return stat.CPUTotal.User + stat.CPUTotal.Nice + stat.CPUTotal.System + stat.CPUTotal.Iowait, err
}

func describeMachine() string {
	model := runtime.GOARCH
	if proc, err := procfs.NewDefaultFS(); err == nil {
		if processors, err := proc.CPUInfo(); err == nil && len(processors) > 0 && processors[0].ModelName != "" {
			model = processors[0].ModelName
		}
	}
	return fmt.Sprintf("%d cores (%s), %s, %s", runtime.NumCPU(), model, runtime.GOOS, runtime.Version())
}

// syncTimes is what the disk takes to make one small write durable, which no synced push can beat.
type syncTimes struct {
	Append    load.Latency `json:"append_ms"`
	Overwrite load.Latency `json:"overwrite_ms"`
}

func timeSyncs(folder string) (times syncTimes, _ error) {
	file, err := os.CreateTemp(folder, "sync")
	if err != nil {
		return times, err
	}
	defer file.Close()
	// The second pass writes over the first.
	for _, latency := range []*load.Latency{&times.Append, &times.Overwrite} {
		var histogram load.Histogram
		for i := range int64(syncSamples) {
			payload := load.AppendPayload(nil, i, syncBytes)
			startedAt := time.Now()
			_, err := file.WriteAt(payload, i*syncBytes)
			err = errors.Join(err, syncData(file))
			if err != nil {
				return times, err
			}
			histogram.Add(time.Since(startedAt))
		}
		*latency = histogram.Latency()
	}
	return times, nil
}
