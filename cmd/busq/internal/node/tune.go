package node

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

// tuneRuntime adjusts Go's runtime for a node. The server package leaves this to its caller, because it affects the
// whole process.
func tuneRuntime() {
	if os.Getenv("GOGC") == "" {
		paceCollector(0)
	}
	relaxTimers()
}

// paceCollector sets the collector's percentage from the size of the live heap; percent is the one in force. It runs
// again after every collection, because it registers itself as the cleanup of an object that nothing refers to.
func paceCollector(percent int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	// SetGCPercent stops the world, so a change of under a tenth is skipped.
	if wanted := gcPercent(live[0].Value.Uint64()); wanted < percent*9/10 || wanted > percent*11/10 {
		percent = wanted
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*byte), paceCollector, percent)
}

func gcPercent(liveBytes uint64) int {
	return int(min(max(100*headroomBytes/max(liveBytes, 1), minGCPercent), maxGCPercent))
}
