// Package peer is the authenticated link between the nodes of a cluster.
//
// One port carries several channels, each on connections of its own, so that a
// snapshot or a burst of messages cannot hold up a heartbeat. Every connection
// is mutual TLS 1.3 under a key derived from the cluster secret, and opens with
// a hello in which both ends say who they are. No connection reaches a caller
// before both ends have accepted each other, and none outlives its Endpoint.
//
// A channel is either raw (Dial and Listen) or a Mesh.
package peer

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/busq/busq/log/pack"
)

const (
	// handshakeTimeout covers connecting, TLS and the hello together.
	handshakeTimeout = 5 * time.Second
	// maxHandshakes bounds what callers who have proved nothing can occupy.
	maxHandshakes = 256
	// acceptRetryDelay waits out a shortage of file descriptors.
	acceptRetryDelay = 50 * time.Millisecond
)

// A Channel is one kind of traffic between nodes.
type Channel byte

// The numbers are sent between nodes.
const (
	Raft Channel = iota + 1
	Calls
	Bus
	Control
	// CallBack is Raft on a connection that the answering node dialled.
	CallBack
)

// Identity is what a node says of itself.
type Identity struct {
	Name        string
	Incarnation string // tells a node from its former self with another data folder
	Cluster     string // empty until the node belongs to one
}

// A Target is where to dial, and who must answer. Empty fields accept anyone.
type Target struct {
	Address     string
	Name        string
	Incarnation string
}

// Config describes one node's end.
type Config struct {
	// Listener is the peer port, or nil on a lone node. The Endpoint closes it.
	Listener net.Listener
	// Secrets are all accepted, and the first is presented.
	Secrets []string
	// Identity is asked at every handshake, so the cluster may change.
	Identity func() Identity
	// Vet may refuse a node that passed the built-in checks. It runs on both
	// ends, and both log its error.
	Vet func(Channel, Identity) error
	// Format returns the cluster's format, which hellos carry, so that an older binary refuses them. It may be nil.
	Format func() int
	// Dial replaces TCP.
	Dial   func(ctx context.Context, address string) (net.Conn, error)
	Logger *slog.Logger
}

// An Endpoint is one node's end of all its connections.
type Endpoint struct {
	config   Config
	keys     *keyring // nil on a lone node
	refusals refusalLog
	started  chan struct{}
	start    sync.Once
	ctx      context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup

	mu        sync.Mutex
	listeners map[Channel]*listener
	meshes    map[Channel]*Mesh
}

// New returns an Endpoint that accepts nothing until Start.
func New(config Config) (*Endpoint, error) {
	if config.Identity == nil {
		return nil, errors.New("peer: Config.Identity is required")
	}
	if config.Logger == nil {
		config.Logger = slog.Default()
	}
	if config.Format == nil {
		config.Format = func() int { return pack.Version }
	}
	if config.Dial == nil {
		config.Dial = func(ctx context.Context, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		}
	}
	e := &Endpoint{
		config:    config,
		refusals:  refusalLog{logger: config.Logger},
		started:   make(chan struct{}),
		listeners: map[Channel]*listener{},
		meshes:    map[Channel]*Mesh{},
	}
	if config.Listener != nil {
		var err error
		e.keys, err = deriveKeys(config.Secrets)
		if err != nil {
			return nil, err
		}
	}
	e.ctx, e.stop = context.WithCancel(context.Background())
	return e, nil
}

// Start begins to accept connections and to dial the meshes' members.
func (e *Endpoint) Start() {
	if e.config.Listener != nil {
		e.start.Do(func() {
			close(e.started)
			e.spawn(e.accept)
		})
	}
}

// Close ends every connection and waits for the meshes' handlers to return.
func (e *Endpoint) Close() error {
	// The port goes first, so that peers who redial learn that we are gone.
	var err error
	if e.config.Listener != nil {
		err = e.config.Listener.Close()
		if errors.Is(err, net.ErrClosed) {
			err = nil
		}
	}
	e.mu.Lock()
	e.stop()
	e.mu.Unlock()
	e.running.Wait()
	return err
}

// spawn runs work that Close waits for, unless Close has begun.
func (e *Endpoint) spawn(work func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ctx.Err() == nil {
		e.running.Go(work)
	}
}

func (e *Endpoint) accept() {
	slots := make(chan struct{}, maxHandshakes)
	for {
		slots <- struct{}{}
		raw, err := e.config.Listener.Accept()
		if err != nil {
			<-slots
			if errors.Is(err, net.ErrClosed) || !sleep(e.ctx, acceptRetryDelay) {
				return
			}
			continue
		}
		e.running.Go(func() {
			conn, handle := e.acceptConn(raw)
			<-slots
			if conn != nil {
				handle(conn)
			}
		})
	}
}

// handler returns what takes over a channel's accepted connections, or nil.
func (e *Endpoint) handler(channel Channel) func(*Conn) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if l := e.listeners[channel]; l != nil {
		return l.deliver
	}
	if m := e.meshes[channel]; m != nil {
		return func(conn *Conn) { m.runLink(conn) }
	}
	return nil
}

// sleep reports whether the whole wait passed before ctx ended.
func sleep(ctx context.Context, wait time.Duration) bool {
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}
