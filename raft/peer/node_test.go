package peer

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
)

const (
	secret   = "a-cluster-secret-of-32-characters"
	patience = 30 * time.Second
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type node struct {
	*Endpoint
	identity atomic.Pointer[Identity]
	target   Target

	mu  sync.Mutex
	log bytes.Buffer
}

func (n *node) Write(p []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.log.Write(p)
}

func (n *node) logged(text string) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return strings.Count(n.log.String(), text)
}

func newNode(t testing.TB, identity Identity, config Config) *node {
	t.Helper()
	n := new(node)
	n.identity.Store(&identity)
	var err error
	if config.Listener == nil {
		config.Listener, err = net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
	}
	if config.Secrets == nil {
		config.Secrets = []string{secret}
	}
	config.Identity = func() Identity { return *n.identity.Load() }
	config.Logger = slog.New(slog.NewTextHandler(n, nil))
	n.Endpoint, err = New(config)
	if err != nil {
		t.Fatal(err)
	}
	n.target = Target{Address: config.Listener.Addr().String(), Name: identity.Name}
	t.Cleanup(func() { n.Close() })
	return n
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func next[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

// A valve stops the bytes that its node writes on the connections it dialled.
type valve struct {
	shut    atomic.Bool
	blocked atomic.Int32
}

type valveConn struct {
	net.Conn
	valve  *valve
	closed atomic.Bool
}

func (v *valve) dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &valveConn{Conn: conn, valve: v}, nil
}

func (c *valveConn) Write(p []byte) (int, error) {
	if c.valve.shut.Load() {
		c.valve.blocked.Add(1)
		for c.valve.shut.Load() && !c.closed.Load() {
			time.Sleep(time.Millisecond)
		}
	}
	return c.Conn.Write(p)
}

func (c *valveConn) Close() error {
	defer c.closed.Store(true)
	return c.Conn.Close()
}
