//go:build linux || darwin

package client

import (
	"errors"
	"net"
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

// canWatchSockets says whether watchSocket works on this system.
const canWatchSockets = true

// watchSocket returns a function that reports, without waiting, whether the socket is open and has nothing to read.
func watchSocket(conn net.Conn) (isQuiet func() bool) {
	raw, err := conn.(syscall.Conn).SyscallConn()
	var quiet bool
	var next [1]byte
	read := func(socket uintptr) {
		// A byte that this takes is not missed, since a connection that has one is closed.
		_, err := unix.Read(int(socket), next[:])
		quiet = errors.Is(err, unix.EAGAIN)
	}
	return func() bool { return err == nil && raw.Control(read) == nil && quiet }
}
