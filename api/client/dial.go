package client

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	minDialTimeout = 2 * time.Second
	maxDialTimeout = 16 * time.Second
	// refusalTimeout is how long a connection that can no longer be written to is still read.
	refusalTimeout = time.Second
)

// A dialer gives up soon, so that a call moves on from a host that is down, but learns to wait on a slow link.
type dialer struct {
	timeout atomic.Int64
}

func (d *dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	startedAt := time.Now()
	timeout := min(max(time.Duration(d.timeout.Load()), minDialTimeout), maxDialTimeout)
	conn, err := (&net.Dialer{Timeout: timeout, Control: limitUnsent}).DialContext(ctx, network, address)
	if failure, ok := errors.AsType[net.Error](err); err == nil || ok && failure.Timeout() {
		d.timeout.Store(int64(2 * time.Since(startedAt)))
	}
	if err != nil {
		return nil, err
	}
	return &patientConn{Conn: conn, closed: make(chan struct{})}, nil
}

// A patientConn holds back a failed write until the answer has been read. A server that refuses a large body closes
// the connection under its writer, and net/http reports whichever of the two it learns of first.
type patientConn struct {
	net.Conn
	closed  chan struct{}
	closing sync.Once
}

func (c *patientConn) Write(data []byte) (int, error) {
	written, err := c.Conn.Write(data)
	if err != nil {
		select {
		case <-c.closed:
		case <-time.After(refusalTimeout):
		}
	}
	return written, err
}

func (c *patientConn) Close() error {
	c.closing.Do(func() { close(c.closed) })
	return c.Conn.Close()
}
