package machine

import (
	"context"
	"io"
	"net"
	"sync"

	"github.com/busq/busq/raft/porttest"
)

// A cable carries all the connections that a machine makes or accepts between one start and the next stop.
type cable struct {
	plugged context.Context // plugged ends when the machine has stopped and its disk has been copied.
	unplug  context.CancelFunc

	mu   sync.Mutex
	open map[io.Closer]bool // open is nil once the cable has been pulled.
}

func newCable() *cable {
	c := &cable{open: map[io.Closer]bool{}}
	c.plugged, c.unplug = context.WithCancel(context.Background())
	return c
}

// pull returns once no byte can leave the machine.
func (c *cable) pull() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for socket := range c.open {
		socket.Close()
	}
	c.open = nil
}

func (c *cable) carry(socket io.Closer) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open == nil {
		socket.Close()
		return net.ErrClosed
	}
	c.open[socket] = true
	return nil
}

func (c *cable) connect(raw net.Conn, err error) (net.Conn, error) {
	if err == nil {
		err = c.carry(raw)
	}
	if err != nil {
		return nil, err
	}
	return conn{Conn: raw, cable: c}, nil
}

func (c *cable) dial(ctx context.Context, address string) (net.Conn, error) {
	return c.connect(new(net.Dialer).DialContext(ctx, "tcp", address))
}

func (c *cable) listen(address string) (net.Listener, error) {
	raw, err := porttest.Listen(address)
	if err != nil {
		return nil, err
	}
	return listener{Listener: raw, cable: c}, c.carry(raw)
}

type listener struct {
	net.Listener
	cable *cable
}

func (l listener) Accept() (net.Conn, error) { return l.cable.connect(l.Listener.Accept()) }

type conn struct {
	net.Conn
	cable *cable
}

func (c conn) Close() error {
	err := c.Conn.Close()
	c.cable.mu.Lock()
	defer c.cable.mu.Unlock()
	delete(c.cable.open, c.Conn)
	return err
}
