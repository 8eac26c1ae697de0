package peer

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"time"
)

// tlsRecordBytes is the most that TLS sends in one record.
const tlsRecordBytes = 16 << 10

// A Conn is an authenticated connection on one channel.
type Conn struct {
	net.Conn // TLS over socket
	socket   *socket
	remote   Identity
	ctx      context.Context // ends with the connection
	cancel   context.CancelFunc
}

func newConn(parent context.Context, raw net.Conn, secure func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) *Conn {
	c := &Conn{socket: &socket{Conn: raw}}
	c.Conn = secure(c.socket, config)
	c.ctx, c.cancel = context.WithCancel(parent)
	context.AfterFunc(c.ctx, func() { raw.Close() })
	return c
}

// Remote is who the other end said it was when the connection opened.
func (c *Conn) Remote() Identity { return c.remote }

func (c *Conn) Write(p []byte) (int, error) {
	if len(p) <= tlsRecordBytes {
		return c.Conn.Write(p)
	}
	c.socket.cork()
	n, err := c.Conn.Write(p)
	return n, cmp.Or(err, c.socket.uncork())
}

// Close never blocks: it skips TLS's farewell, which a stuck peer would hold up.
func (c *Conn) Close() error {
	c.socket.Close()
	c.cancel()
	return nil
}

// CloseWhenIdle closes the connection once no byte has moved either way for at
// least limit, and at most twice that.
func (c *Conn) CloseWhenIdle(limit time.Duration) {
	go func() {
		for sleep(c.ctx, limit) && c.socket.moved.Swap(false) {
		}
		c.Close()
	}()
}
