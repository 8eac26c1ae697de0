//go:build !linux && !darwin

package client

import (
	"syscall"

	"github.com/busq/busq/api/wire"
)

// maxUnseenBytes is how much of a body can have been written and not yet have arrived. On these systems it is the whole body.
const maxUnseenBytes = wire.MaxBodyBytes

func limitUnsent(string, string, syscall.RawConn) error { return nil }

// canWatchSockets says whether watchSocket works on this system.
const canWatchSockets = false

func watchSocket(net.Conn) (isQuiet func() bool) { return nil }
