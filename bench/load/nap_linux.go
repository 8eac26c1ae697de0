package load

import (
	"syscall"
	"time"
)

// nap sleeps, and may return early. On Linux, time.Sleep is up to a millisecond late, which would count as latency.
func nap(duration time.Duration) {
	length := syscall.NsecToTimespec(int64(duration))
	_ = syscall.Nanosleep(&length, nil)
}
