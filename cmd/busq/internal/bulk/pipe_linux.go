package bulk

import (
	"os"

	"golang.org/x/sys/unix"
)

// shrinkPipe makes a pipe hold one page. It then has room only when it is empty, so poll(2) returns at the moment
// when the reader has read everything. Shrinking fails for a pipe that holds more already, which only costs time.
func shrinkPipe(fd int) (chunkBytes int, restore func()) {
	page := os.Getpagesize()
	size, err := unix.FcntlInt(uintptr(fd), unix.F_GETPIPE_SZ, 0)
	if err != nil {
		return page, func() {}
	}
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, page)
	return page, func() { _, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, size) }
}

// unreadBytes returns how much a pipe holds. TIOCINQ is Linux's other name for FIONREAD.
func unreadBytes(fd int) (int, error) {
	n, err := unix.IoctlGetUint32(fd, unix.TIOCINQ)
	return int(n), err
}
