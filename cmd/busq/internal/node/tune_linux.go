package node

import (
	"syscall"
	"time"
)

// timerSlack is how late the kernel may end a sleep. Go's monitor thread sleeps for 20 µs at a time while system calls
// block, as syncs do, and on a small machine those wake-ups take a tenth of the processor and preempt the rest. Nothing
// in a node waits on a timer to commit, and Go's own timers are no finer than this.
const timerSlack = time.Millisecond

func relaxTimers() {
	// AllThreadsSyscall is refused in a build with cgo, which then keeps the kernel's default slack.
	_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, uintptr(timerSlack), 0)
}
