package network

import (
	"context"
	"crypto/rand"
	"io"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/busq/busq/raft/peer"
)

// quiet is how long a byte must stay away to count as stopped.
const quiet = 200 * time.Millisecond

// link connects a to b through a proxy, with the nodes' own handshake, and returns each one's end.
func link(t *testing.T, n *Network) (a, b net.Conn) {
	secrets := []string{rand.Text() + rand.Text()}
	endpoints := map[string]*peer.Endpoint{}
	addresses := map[string]string{}
	for _, name := range []string{"a", "b"} {
		port, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		addresses[name], err = n.Add(name, port.Addr().String())
		must(t, err)
		endpoint, err := peer.New(peer.Config{
			Listener: port, Secrets: secrets, Logger: slog.New(slog.DiscardHandler),
			Identity: func() peer.Identity { return peer.Identity{Name: name} },
		})
		must(t, err)
		t.Cleanup(func() { endpoint.Close() })
		endpoints[name] = endpoint
	}
	listener := endpoints["b"].Listen(peer.Raft)
	endpoints["b"].Start()
	a, err := endpoints["a"].Dial(context.Background(), peer.Raft, peer.Target{Address: addresses["b"]})
	must(t, err)
	b, err = listener.Accept()
	must(t, err)
	return a, b
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func send(t *testing.T, from, to net.Conn) <-chan error {
	_, err := from.Write([]byte{1})
	must(t, err)
	arrived := make(chan error, 1)
	go func() {
		_, err := io.ReadFull(to, make([]byte, 1))
		arrived <- err
	}()
	return arrived
}

func TestACutHoldsBytesUntilItIsHealed(t *testing.T) {
	for name, test := range map[string]struct {
		cut      Cut
		toB, toA bool // These say whether the cut stops the bytes to b, and those to a.
	}{
		"from the dialer":        {Cut{From: "a", To: "b"}, true, false},
		"from the acceptor":      {Cut{From: "b", To: "a"}, false, true},
		"firewall":               {Cut{From: "a", To: "b", Firewall: true}, true, true},
		"firewall the other way": {Cut{From: "b", To: "a", Firewall: true}, false, false},
		"between others":         {Cut{From: "c", To: "b"}, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := New()
			defer n.Close()
			a, b := link(t, n)
			heal := n.Sever(test.cut)
			var held []<-chan error
			for arrived, stopped := range map[<-chan error]bool{send(t, a, b): test.toB, send(t, b, a): test.toA} {
				if !stopped {
					must(t, <-arrived)
					continue
				}
				select {
				case <-arrived:
					t.Fatal("a byte crossed the cut")
				case <-time.After(quiet):
					held = append(held, arrived)
				}
			}
			heal()
			for _, arrived := range held {
				must(t, <-arrived)
			}
		})
	}
}

func TestADelayHoldsBytesForHalfTheRoundTripEachWay(t *testing.T) {
	n := New()
	defer n.Close()
	a, b := link(t, n)
	defer n.Delay(time.Hour, Link{One: "a", Other: "c"})()
	n.Delay(time.Hour, Link{One: "a", Other: "b"})()
	defer n.Delay(quiet, Link{One: "b", Other: "a"})()
	for _, ends := range [][2]net.Conn{{a, b}, {b, a}} {
		sent := time.Now()
		must(t, <-send(t, ends[0], ends[1]))
		if took := time.Since(sent); took < quiet/2 {
			t.Errorf("a byte arrived after %v", took)
		}
	}
}
