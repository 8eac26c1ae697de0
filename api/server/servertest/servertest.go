// Package servertest runs a cluster inside a test's own process, on loopback.
//
// Its nodes store in memory and wait 5 s for a silent leader, so that a busy machine starts no election. They have
// broadcasts on, so that tests can use both of the bus's scopes.
package servertest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/busq/busq/api/server"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/raft"
)

const (
	readyTimeout    = time.Minute
	electionTimeout = 5 * time.Second
	pollInterval    = 10 * time.Millisecond
)

// A Cluster is a set of nodes, each of which has reported that it is ready.
type Cluster struct {
	Nodes      []*server.Server
	AdminToken string
}

// Start runs a cluster until the test ends.
func Start(t testing.TB, size int) *Cluster {
	t.Helper()
	c, err := New(size)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

// New runs a cluster until it is closed, for a TestMain to share.
func New(size int) (*Cluster, error) {
	c := &Cluster{AdminToken: rand.Text() + rand.Text()}
	if err := errors.Join(c.start(size), c.awaitReady()); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start(size int) error {
	var peers []string
	listeners := make([]net.Listener, size)
	for i := 0; i < size && size > 1; i++ {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		listeners[i] = listener
		peers = append(peers, fmt.Sprintf("n%d=%s", i+1, listener.Addr()))
	}
	secret := rand.Text() + rand.Text()
	for i, listener := range listeners {
		id := fmt.Sprint("n", i+1)
		node, err := server.Start(server.Config{
			ID: id, Data: "/data", Listen: "127.0.0.1:0", Peers: strings.Join(peers, ","), Version: "test", Broadcasts: true,
			AdminTokens: []string{c.AdminToken}, ClusterSecrets: []string{secret},
			Tune: func(config *raft.Config) {
				config.PeerListener = listener
				config.FS = vfs.NewMem()
				config.ElectionTimeout = electionTimeout
			},
		})
		if err != nil {
			return err
		}
		c.Nodes = append(c.Nodes, node)
	}
	return nil
}

func (c *Cluster) awaitReady() error {
	ctx, cancel := context.WithTimeout(context.Background(), readyTimeout)
	defer cancel()
	for _, node := range c.Nodes {
		for {
			if ready, _ := probe(ctx, node); ready {
				break
			}
			select {
			case <-time.After(pollInterval):
			case <-ctx.Done():
				return fmt.Errorf("%s was not ready within %s", node.URL(), readyTimeout)
			}
		}
	}
	return nil
}

func probe(ctx context.Context, node *server.Server) (ready bool, leader string) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, node.URL()+"/readyz", nil)
	if err != nil {
		return false, ""
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false, ""
	}
	_ = response.Body.Close()
	return response.StatusCode == http.StatusOK, response.Header.Get(wire.HeaderLeader)
}

// Leader waits for a node to say that it leads, and returns its position.
func (c *Cluster) Leader(t testing.TB) int {
	t.Helper()
	for deadline := time.Now().Add(readyTimeout); time.Now().Before(deadline); time.Sleep(pollInterval) {
		for i, node := range c.Nodes {
			if ready, leader := probe(t.Context(), node); ready && leader == node.URL() {
				return i
			}
		}
	}
	t.Fatalf("no node led within %s", readyTimeout)
	return 0
}

// URLs lists where the nodes listen.
func (c *Cluster) URLs() (urls []string) {
	for _, node := range c.Nodes {
		urls = append(urls, node.URL())
	}
	return urls
}

// Close kills the nodes.
func (c *Cluster) Close() {
	for _, node := range c.Nodes {
		node.Kill()
	}
}
