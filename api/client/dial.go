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
	// refusalTimeout is how long a failed write waits for the server's refusal to be read.
	refusalTimeout = time.Second
)

// A dialer gives up soon, so that a call moves on from a host that is down, but waits longer once it has seen that the
// link is slow.
type dialer struct {
	timeout atomic.Int64
}

func (d *dialer) dialSocket(ctx context.Context, network, address string) (net.Conn, error) {
	startedAt := time.Now()
	timeout := min(max(time.Duration(d.timeout.Load()), minDialTimeout), maxDialTimeout)
	conn, err := (&net.Dialer{Timeout: timeout, Control: limitUnsent}).DialContext(ctx, network, address)
	if failure, ok := errors.AsType[net.Error](err); err == nil || ok && failure.Timeout() {
		d.timeout.Store(int64(2 * time.Since(startedAt)))
	}
	return conn, err
}

// dial makes a connection for net/http's Transport.
func (d *dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := d.dialSocket(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &lateErrorConn{Conn: conn, closed: make(chan struct{})}, nil
}

// A lateErrorConn holds back a failed write until the answer has been read. A server that refuses a large body closes
// the connection under its writer, and net/http reports whichever of the two it learns of first.
type lateErrorConn struct {
	net.Conn
	closed  chan struct{}
	closing sync.Once
}

func (c *lateErrorConn) Write(data []byte) (int, error) {
	written, err := c.Conn.Write(data)
	if err != nil {
		select {
		case <-c.closed:
		case <-time.After(refusalTimeout):
		}
	}
	return written, err
}

func (c *lateErrorConn) Close() error {
	c.closing.Do(func() { close(c.closed) })
	return c.Conn.Close()
}
