//go:build linux || darwin

package client

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// maxUnseenBytes is about how much of a body can have been written and not yet have arrived.
const maxUnseenBytes = 256 << 10

// limitUnsent keeps the kernel from taking megabytes at once, so that writes follow a slow link's progress.
func limitUnsent(_, _ string, conn syscall.RawConn) error {
	return conn.Control(func(socket uintptr) {
		// A kernel without the option still carries the call.
		_ = unix.SetsockoptInt(int(socket), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnseenBytes/4)
	})
}
