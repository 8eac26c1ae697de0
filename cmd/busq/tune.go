package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// The heap may grow between collections by headroomBytes, or by minGCPercent if that is more. Go's own rule, to let
// it double, collects a small heap hundreds of times a second, and counts Pebble's caches twice in a large one.
const (
	headroomBytes = 48 << 20
	minGCPercent  = 40
	maxGCPercent  = 800
)

// tuneRuntime suits Go's runtime to a node. It affects the whole process, so it is not the server package's to do.
func tuneRuntime() {
	if os.Getenv("GOGC") == "" {
		paceCollector(0)
	}
	relaxTimers()
}

// paceCollector runs again after every collection, as the cleanup of an object that nothing refers to.
func paceCollector(percent int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	// Setting it stops the world, so small changes are passed over.
	if wanted := gcPercent(live[0].Value.Uint64()); wanted < percent*9/10 || wanted > percent*11/10 {
		percent = wanted
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*byte), paceCollector, percent)
}

func gcPercent(liveBytes uint64) int {
	return int(min(max(100*headroomBytes/max(liveBytes, 1), minGCPercent), maxGCPercent))
}
