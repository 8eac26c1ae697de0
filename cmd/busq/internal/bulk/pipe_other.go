//go:build !linux

package bulk

import "golang.org/x/sys/unix"

// posixPipeBuf is the least that a pipe with room takes in one write.
const posixPipeBuf = 512

// shrinkPipe leaves the pipe as it is, since only Linux can change a pipe's size.
func shrinkPipe(int) (chunkBytes int, restore func()) { return posixPipeBuf, func() {} }

// unreadBytes returns how much a pipe holds, which fstat(2) gives as its size. On a system that gives zero there, a
// message counts as read once it is written.
func unreadBytes(fd int) (int, error) {
	var info unix.Stat_t
	err := unix.Fstat(fd, &info)
	return int(info.Size), err
}
