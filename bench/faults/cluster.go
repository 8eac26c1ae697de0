package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/busq/busq/api/server"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/check"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/machine"
	"github.com/busq/busq/bench/harness/network"
	"github.com/busq/busq/bench/harness/rest"
)

const (
	// recoveryTimeout is how long a cluster with no fault left may take to be whole again: every member ready and voting.
	recoveryTimeout = 90 * time.Second
	probeTimeout    = 2 * time.Second
	// minFreeDisk is the simulated machines' --min-free-disk.
	minFreeDisk = 64 << 20
)

var errDiverged = errors.New("the nodes' states differ")

// A host runs a node: as a process, or on a simulated machine.
type host interface {
	Start() error
	Kill()
	Empty() error
	Running() bool
}

type node struct {
	host
	id, url     string
	peerAddress string // peerAddress is the address of the proxy before the node's peer port.
	logPath     string
	member      bool
	// mayExit marks a node whose disk gave it reason to exit. Any other exit fails the run.
	mayExit bool
	// away marks a member that a fault keeps down while the cluster is supervised.
	away bool
}

func (n *node) process() *harness.Node    { return n.host.(*harness.Node) }
func (n *node) machine() *machine.Machine { return n.host.(*machine.Machine) }

// A cluster is its members and one spare node, with proxies between them. One goroutine drives it.
type cluster struct {
	nodes   []*node // The spare is the last of the nodes.
	network *network.Network
	token   string
	api     *rest.Client
	logs    []*os.File
	// current is this build's program. released is the last release's program, if the run began on that release.
	current, released string
	// clockOffset is the sum of the steps that every simulated machine's clock has taken, and clockSteps lists them.
	clockOffset time.Duration
	clockSteps  []check.ClockStep
}

// newCluster lays a cluster out in a folder, and starts nothing.
func newCluster(folder string, size int, simulated bool, seed uint64) (*cluster, error) {
	layout, err := harness.New(harness.Config{Nodes: size + 1, Parent: folder})
	if err != nil {
		return nil, err
	}
	c := &cluster{network: network.New(), token: layout.AdminToken, api: rest.New(layout.AdminToken)}
	c.current = layout.Nodes[0].Binary
	var peers []string
	for i, process := range layout.Nodes {
		n := &node{host: process, id: process.ID, url: process.URL, logPath: process.Data + ".log", member: i < size}
		n.peerAddress, err = c.network.Add(n.id, process.PeerAddress)
		if err != nil {
			c.close()
			return nil, err
		}
		c.nodes = append(c.nodes, n)
		peers = append(peers, n.id+"="+n.peerAddress)
	}
	for i, n := range c.nodes {
		process := n.process()
		process.Peers = strings.Join(peers[:max(size, i+1)], ",")
		if size == 1 {
			process.Peers = ""
		}
		if !simulated {
			continue
		}
		log, err := os.Create(n.logPath)
		if err != nil {
			c.close()
			return nil, err
		}
		c.logs = append(c.logs, log)
		n.host = machine.New(server.Config{
			ID: n.id, Listen: process.Address, PeerListen: process.PeerAddress, Peers: process.Peers,
			AdminTokens: []string{layout.AdminToken}, ClusterSecrets: []string{layout.ClusterSecret},
			MinFreeDisk: minFreeDisk, Logger: slog.New(slog.NewTextHandler(log, nil)),
		}, seed+uint64(i))
	}
	return c, nil
}

// close stops everything and leaves the folder as it is.
func (c *cluster) close() {
	for _, n := range c.nodes {
		n.Kill()
	}
	c.network.Close()
	c.api.Close()
	for _, log := range c.logs {
		log.Close()
	}
}

func (c *cluster) members() []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return !n.member })
}

func (c *cluster) others(but *node) []*node {
	return slices.DeleteFunc(c.members(), func(n *node) bool { return n == but })
}

func (c *cluster) spare() *node { return c.nodes[len(c.nodes)-1] }

func urls(nodes []*node) (all []string) {
	for _, n := range nodes {
		all = append(all, n.url)
	}
	return all
}

// restart starts those of the nodes that are members and are not running.
func restart(nodes ...*node) error {
	for _, n := range nodes {
		if n.member && !n.away && !n.Running() {
			if err := n.Start(); err != nil {
				return fmt.Errorf("starting %s: %w", n.id, err)
			}
		}
	}
	return nil
}

// supervise restarts the members that had a reason to exit, and returns an error for a member that had none.
func (c *cluster) supervise() error {
	for _, n := range c.members() {
		if !n.Running() && !n.mayExit && !n.away {
			return fmt.Errorf("%s exited for no reason; see %s", n.id, n.logPath)
		}
	}
	return restart(c.members()...)
}

func (c *cluster) probe(ctx context.Context, n *node, path string, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if err := c.api.Do(ctx, n.url, rest.Get(path), answer); err != nil {
		return fmt.Errorf("%s of %s: %w", path, n.id, err)
	}
	return nil
}

func (c *cluster) metric(ctx context.Context, n *node, series string) (float64, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return c.api.Metric(ctx, n.url, series)
}

// leaderAmong waits until one of the nodes says that it leads.
func (c *cluster) leaderAmong(ctx context.Context, nodes []*node) (leader *node, err error) {
	err = harness.Await(ctx, func() error {
		for _, n := range nodes {
			var status wire.Cluster
			if n.Running() && c.probe(ctx, n, "/v1/cluster", &status) == nil && status.Leader == n.id {
				leader = n
				return nil
			}
		}
		return errors.New("no node leads")
	})
	return leader, err
}

// awaitWhole waits until every member is ready and votes, and the cluster has no other member.
func (c *cluster) awaitWhole(ctx context.Context) error {
	if err := c.awaitSupervised(ctx, c.whole); err != nil {
		return fmt.Errorf("the cluster did not recover: %w", err)
	}
	return nil
}

// awaitSupervised tests a condition until it holds, a member exits for no reason, or recoveryTimeout is over.
func (c *cluster) awaitSupervised(ctx context.Context, condition func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, recoveryTimeout)
	defer cancel()
	var exited error
	err := harness.Await(ctx, func() error {
		exited = c.supervise()
		if exited != nil {
			return nil
		}
		return condition(ctx)
	})
	return errors.Join(err, exited)
}

func (c *cluster) awaitReady(ctx context.Context, n *node) error {
	return c.awaitSupervised(ctx, func(ctx context.Context) error { return c.probe(ctx, n, "/readyz", nil) })
}

func (c *cluster) whole(ctx context.Context) error {
	members := c.members()
	for _, n := range members {
		var status wire.Cluster
		if err := errors.Join(c.probe(ctx, n, "/readyz", nil), c.probe(ctx, n, "/v1/cluster", &status)); err != nil {
			return err
		}
		cannotVote := func(m wire.Node) bool { return !m.Reachable || m.Role == "learner" }
		if len(status.Nodes) != len(members) || slices.ContainsFunc(status.Nodes, cannotVote) {
			return fmt.Errorf("%s sees the members %+v", n.id, status.Nodes)
		}
	}
	return nil
}

// verify compares every member's digest at one position of the log. While it reads its whole state, a node may find
// damage and exit to rebuild, so verify tries again until every member has answered.
func (c *cluster) verify(ctx context.Context) error {
	var verified wire.Verified
	var broken error
	err := harness.Await(ctx, func() error {
		broken = c.awaitWhole(ctx)
		if broken != nil {
			return nil
		}
		verified = wire.Verified{}
		err := c.api.Retry(ctx, urls(c.members()), rest.Post("/v1/cluster/verify", nil), &verified)
		if err == nil && len(verified.Digests) < len(c.members()) {
			err = fmt.Errorf("no digest from %v", verified.Missing)
		}
		return err
	})
	if err != nil || broken != nil {
		return errors.Join(err, broken)
	}
	for _, digest := range verified.Digests {
		if digest != verified.Digests[c.members()[0].id] {
			return fmt.Errorf("%w at entry %d: %v", errDiverged, verified.Index, verified.Digests)
		}
	}
	return nil
}

// admit starts a node on an empty folder and adds it to the cluster.
func (c *cluster) admit(ctx context.Context, n *node) error {
	n.member = true
	if err := restart(n); err != nil {
		return err
	}
	return c.changeMembers(ctx, n, rest.Post("/v1/cluster/nodes", wire.Member{ID: n.id, Address: n.peerAddress}))
}

// dismiss removes a running member, and then stops and empties it.
func (c *cluster) dismiss(ctx context.Context, n *node) error {
	n.member = false
	return errors.Join(c.changeMembers(ctx, n, rest.Delete("/v1/cluster/nodes/"+n.id)), n.Empty())
}

// changeMembers repeats a change until it is accepted. An earlier attempt may have made it already.
func (c *cluster) changeMembers(ctx context.Context, n *node, change rest.Request) error {
	return c.awaitSupervised(ctx, func(ctx context.Context) error {
		err := c.api.Retry(ctx, urls(c.others(n)), change, nil)
		if !n.member && rest.Code(err) == wire.CodeNotFound {
			return nil
		}
		return err
	})
}
