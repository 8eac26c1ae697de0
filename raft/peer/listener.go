package peer

import (
	"context"
	"net"
)

// A listener hands one raw channel's connections to whoever calls Accept.
type listener struct {
	address net.Addr
	conns   chan *Conn
	ctx     context.Context
	stop    context.CancelFunc
}

// Listen makes channel a raw one. Accept returns *Conn. Closing the listener
// leaves other channels, and the connections already accepted, as they are.
func (e *Endpoint) Listen(channel Channel) net.Listener {
	l := &listener{address: &net.TCPAddr{}, conns: make(chan *Conn)}
	if e.config.Listener != nil {
		l.address = e.config.Listener.Addr()
	}
	l.ctx, l.stop = context.WithCancel(e.ctx)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.listeners[channel] = l
	return l
}

func (l *listener) deliver(conn *Conn) {
	ctx, cancel := context.WithTimeout(l.ctx, handshakeTimeout)
	defer cancel()
	select {
	case l.conns <- conn:
	case <-ctx.Done():
		conn.Close()
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.stop()
	return nil
}

func (l *listener) Addr() net.Addr { return l.address }
