// Package network puts a proxy before each node's peer port, so that partitions and distance need no root.
//
// A cut is silent, as a real one is: bytes wait, nothing is refused, and an end that hangs up goes unnoticed. When
// the cut is healed, what waited arrives late. The proxy knows who is calling from the name that a node puts, in the
// clear, in its TLS hello.
package network

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/busq/busq/raft/porttest"
)

const (
	callerPrefix = "node="
	bufferBytes  = 32 << 10
	// maxChunks is how many reads of one flow can be on their way.
	maxChunks = 256
)

// A Cut stops what goes from one node to another, and not the reverse.
type Cut struct {
	From, To string
	// Firewall stops both directions of the connections that From opens, and leaves alone those that To opens.
	// Otherwise the cut stops From's bytes on every connection.
	Firewall bool
}

// A Link is the path between two nodes, in both directions.
type Link struct{ One, Other string }

// A distance is what some links add to a round trip.
type distance struct {
	links     []Link
	roundTrip time.Duration
}

// A flow is one direction of one connection.
type flow struct{ dialer, acceptor, sender string }

func (c Cut) stops(f flow) bool {
	forward := f.dialer == c.From && f.acceptor == c.To
	backward := f.dialer == c.To && f.acceptor == c.From
	if c.Firewall {
		return forward
	}
	return (forward || backward) && f.sender == c.From
}

// A Network carries the traffic between the nodes of one cluster.
type Network struct {
	open    context.Context
	close   context.CancelFunc
	running sync.WaitGroup

	mu        sync.Mutex
	distances []*distance
	cuts      []Cut
	healed    chan struct{} // healed is closed and replaced whenever cuts are removed.
}

// New returns a network with no nodes.
func New() *Network {
	n := &Network{healed: make(chan struct{})}
	n.open, n.close = context.WithCancel(context.Background())
	return n
}

// Close ends every proxy and connection.
func (n *Network) Close() {
	n.close()
	n.running.Wait()
}

// Add starts a proxy for a node's peer port, and returns the address that the other nodes must dial.
func (n *Network) Add(node, port string) (string, error) {
	addresses, err := porttest.FreeAddresses(1)
	if err != nil {
		return "", err
	}
	listener, err := net.Listen("tcp", addresses[0])
	if err != nil {
		return "", err
	}
	context.AfterFunc(n.open, func() { listener.Close() })
	n.running.Go(func() {
		for n.open.Err() == nil {
			if conn, err := listener.Accept(); err == nil {
				n.running.Go(func() { n.relay(conn, node, port) })
			}
		}
	})
	return addresses[0], nil
}

// Sever makes the cuts, and returns what heals them.
func (n *Network) Sever(cuts ...Cut) (heal func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cuts = append(n.cuts, cuts...)
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		for _, cut := range cuts {
			i := slices.Index(n.cuts, cut)
			n.cuts = slices.Delete(n.cuts, i, i+1)
		}
		close(n.healed)
		n.healed = make(chan struct{})
	}
}

// Delay adds to the round trip over each link, half in each direction, and returns what undoes that.
func (n *Network) Delay(roundTrip time.Duration, links ...Link) (heal func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	added := &distance{links: links, roundTrip: roundTrip}
	n.distances = append(n.distances, added)
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.distances = slices.DeleteFunc(n.distances, func(d *distance) bool { return d == added })
	}
}

func (n *Network) travelTime(f flow) (oneWay time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, d := range n.distances {
		if slices.Contains(d.links, Link{One: f.dialer, Other: f.acceptor}) ||
			slices.Contains(d.links, Link{One: f.acceptor, Other: f.dialer}) {
			oneWay += d.roundTrip / 2
		}
	}
	return oneWay
}

// pass waits until nothing stops the flow. It reports false if the network closes first.
func (n *Network) pass(f flow) bool {
	for {
		n.mu.Lock()
		stopped := slices.ContainsFunc(n.cuts, func(c Cut) bool { return c.stops(f) })
		healed := n.healed
		n.mu.Unlock()
		if !stopped {
			return true
		}
		select {
		case <-healed:
		case <-n.open.Done():
			return false
		}
	}
}

func (n *Network) relay(in net.Conn, acceptor, port string) {
	defer in.Close()
	defer context.AfterFunc(n.open, func() { in.Close() })()
	dialer, hello := readCaller(in)
	forward := flow{dialer: dialer, acceptor: acceptor, sender: dialer}
	backward := flow{dialer: dialer, acceptor: acceptor, sender: acceptor}
	// A caller with no name is dropped, so that a change to the hello cannot quietly end all partitions.
	if dialer == "" || !n.pass(forward) {
		return
	}
	out, err := net.Dial("tcp", port)
	if err != nil {
		n.pass(backward)
		return
	}
	defer context.AfterFunc(n.open, func() { out.Close() })()
	var back sync.WaitGroup
	back.Go(func() { n.pump(in, out, backward) })
	n.pump(out, io.MultiReader(hello, in), forward)
	back.Wait()
}

// A chunk is bytes on their way. The last chunk of a flow also stands for the end of the flow.
type chunk struct {
	data    []byte
	arrives time.Time
}

// pump copies one flow. It goes on reading while bytes travel, so that distance does not also limit the rate.
func (n *Network) pump(to net.Conn, from io.Reader, f flow) {
	travelling := make(chan chunk, maxChunks)
	n.running.Go(func() {
		defer close(travelling)
		buffer := make([]byte, bufferBytes)
		var err error
		for err == nil {
			var count int
			count, err = from.Read(buffer)
			travelling <- chunk{data: bytes.Clone(buffer[:count]), arrives: time.Now().Add(n.travelTime(f))}
		}
	})
	for c := range travelling {
		sleepUntil(c.arrives)
		if !n.pass(f) {
			break
		}
		if _, err := to.Write(c.data); err != nil {
			break
		}
	}
	to.Close()
	for range travelling { // The opposite flow now ends, and closes this flow's source.
	}
}

// sleepUntil blocks a thread, because Go's timers round a short sleep up to a millisecond.
func sleepUntil(moment time.Time) {
	for {
		left := time.Until(moment)
		if left <= 0 {
			return
		}
		timeout := unix.NsecToTimeval(int64(left))
		_, _ = unix.Select(0, nil, nil, nil, &timeout) // It fails only when a signal interrupts it.
	}
}

// An eavesdropper lets crypto/tls read a connection without answering, and keeps what was read.
type eavesdropper struct {
	net.Conn
	heard bytes.Buffer
}

func (e *eavesdropper) Read(p []byte) (int, error)  { return io.TeeReader(e.Conn, &e.heard).Read(p) }
func (e *eavesdropper) Write(p []byte) (int, error) { return len(p), nil }

func readCaller(conn net.Conn) (caller string, hello io.Reader) {
	e := &eavesdropper{Conn: conn}
	_ = tls.Server(e, &tls.Config{GetConfigForClient: func(offer *tls.ClientHelloInfo) (*tls.Config, error) {
		for _, protocol := range offer.SupportedProtos {
			if name, ok := strings.CutPrefix(protocol, callerPrefix); ok {
				caller = name
			}
		}
		return nil, errors.ErrUnsupported // The handshake stops here, since only the hello was needed.
	}}).Handshake()
	return caller, &e.heard
}
