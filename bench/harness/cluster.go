// Package harness runs busq nodes as real processes on loopback, for tests and benchmarks.
//
// A node keeps its ports and folder across restarts. No process outlives Close, nor, on Linux, the program that
// started it. A node's methods are not safe for concurrent use, but different nodes may be driven at once.
package harness

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/busq/busq/raft/porttest"
)

// Config describes a cluster. The zero value is a lone node with default settings.
type Config struct {
	Nodes  int
	Binary string   // Binary is the program that the nodes run, by default this checkout's.
	Parent string   // Parent is where the cluster's folder is made, by default the temporary folder.
	Flags  []string // Flags are added to every `busq serve`.
	Env    []string // Env is added to every node's environment, as NAME=value.
}

// Cluster is a set of nodes that share their secrets and one folder.
type Cluster struct {
	Nodes         []*Node
	AdminToken    string
	ClusterSecret string

	folder string
}

// New lays out a cluster and starts nothing, so that each node's fields can be changed first.
func New(config Config) (*Cluster, error) {
	if config.Binary == "" {
		binary, err := Binary()
		if err != nil {
			return nil, err
		}
		config.Binary = binary
	}
	folder, err := os.MkdirTemp(config.Parent, "busq-cluster-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{AdminToken: rand.Text() + rand.Text(), ClusterSecret: rand.Text() + rand.Text(), folder: folder}
	var peers []string
	for i := range max(config.Nodes, 1) {
		addresses, err := porttest.FreeAddresses(2)
		if err != nil {
			return nil, errors.Join(err, c.Close())
		}
		id := fmt.Sprintf("n%d", i+1)
		c.Nodes = append(c.Nodes, &Node{
			ID:          id,
			Address:     addresses[0],
			URL:         "http://" + addresses[0],
			PeerAddress: addresses[1],
			Data:        filepath.Join(folder, id),
			Flags:       append([]string(nil), config.Flags...),
			Env:         append([]string(nil), config.Env...),
			Binary:      config.Binary,
			cluster:     c,
		})
		peers = append(peers, id+"="+addresses[1])
	}
	if len(peers) > 1 {
		for _, node := range c.Nodes {
			node.Peers = strings.Join(peers, ",")
		}
	}
	return c, nil
}

// Start lays out a cluster, starts it and waits until every node is ready.
func Start(ctx context.Context, config Config) (*Cluster, error) {
	c, err := New(config)
	if err != nil {
		return nil, err
	}
	if err := c.Start(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Start starts the nodes that are not running and waits until all are ready.
func (c *Cluster) Start(ctx context.Context) error {
	for _, node := range c.Nodes {
		if node.Running() {
			continue
		}
		if err := node.Start(); err != nil {
			return err
		}
	}
	return c.WaitReady(ctx)
}

// WaitReady waits until every node that is running and not paused is ready.
func (c *Cluster) WaitReady(ctx context.Context) error {
	for _, node := range c.Nodes {
		if node.Process == nil || node.stopped || node.paused {
			continue
		}
		if err := node.WaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Leader waits until a running node says that it leads, and returns that node.
func (c *Cluster) Leader(ctx context.Context) (*Node, error) {
	var leader *Node
	err := Await(ctx, func() error {
		for _, node := range c.Nodes {
			if node.Running() && !node.paused && node.leads(ctx) {
				leader = node
				return nil
			}
		}
		return errors.New("no node leads")
	})
	return leader, err
}

// Others lists every node but the given one.
func (c *Cluster) Others(but *Node) []*Node {
	var others []*Node
	for _, node := range c.Nodes {
		if node != but {
			others = append(others, node)
		}
	}
	return others
}

// URLs lists the HTTP address of every node.
func (c *Cluster) URLs() []string {
	urls := make([]string, len(c.Nodes))
	for i, node := range c.Nodes {
		urls[i] = node.URL
	}
	return urls
}

// Kill ends every node at once, with no warning.
func (c *Cluster) Kill() {
	for _, node := range c.Nodes {
		node.Kill()
	}
}

// Empty kills every node and removes its data.
func (c *Cluster) Empty() error {
	var err error
	for _, node := range c.Nodes {
		err = errors.Join(err, node.Empty())
	}
	return err
}

// Close kills every node and removes the cluster's folder.
func (c *Cluster) Close() error {
	c.Kill()
	return os.RemoveAll(c.folder)
}
