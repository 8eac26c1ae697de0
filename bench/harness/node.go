package harness

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/busq/busq/bench/harness/rest"
)

// probeTimeout bounds one question to a node, which may be stalled.
const probeTimeout = 2 * time.Second

// Node is one member of a Cluster. A change to its fields takes effect at its next start.
type Node struct {
	*Process // Process is the latest process, or nil before the first start.

	Binary      string // Binary is the program to run.
	ID          string
	Address     string // Address is the value of --listen.
	URL         string
	PeerAddress string // PeerAddress is the value of --peer-listen.
	Peers       string // Peers is the value of --peers, which may name proxies. It is empty for a lone node.
	Data        string
	Flags       []string
	Env         []string

	cluster *Cluster
}

// Start starts the node's process and does not wait for it to be ready.
func (n *Node) Start() error {
	if n.Running() {
		return fmt.Errorf("node %s is already running", n.ID)
	}
	arguments := []string{"serve", "--id", n.ID, "--data", n.Data, "--listen", n.Address}
	if n.Peers != "" {
		arguments = append(arguments, "--peer-listen", n.PeerAddress, "--peers", n.Peers)
	}
	command := exec.Command(n.Binary, append(arguments, n.Flags...)...)
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "BUSQ_") })
	secrets := []string{"BUSQ_ADMIN_TOKEN=" + n.cluster.AdminToken, "BUSQ_CLUSTER_SECRET=" + n.cluster.ClusterSecret}
	command.Env = slices.Concat(inherited, secrets, n.Env)
	process, err := Launch(command, filepath.Join(n.cluster.folder, n.ID+".log"))
	if err != nil {
		return err
	}
	n.Process = process
	return nil
}

// Restart kills the node if it runs, starts it and waits until it is ready.
func (n *Node) Restart(ctx context.Context) error {
	n.Kill()
	if err := n.Start(); err != nil {
		return err
	}
	return n.WaitReady(ctx)
}

// Empty kills the node if it runs and removes its data, as when a disk is replaced.
func (n *Node) Empty() error {
	n.Kill()
	return os.RemoveAll(n.Data)
}

// Ready calls the node's /readyz once.
func (n *Node) Ready(ctx context.Context) error {
	return n.probe(ctx, "/readyz", nil)
}

// WaitReady waits for /readyz. It gives up as soon as the process ends.
func (n *Node) WaitReady(ctx context.Context) error {
	if err := n.Await(ctx, func() error { return n.Ready(ctx) }); err != nil {
		return fmt.Errorf("node %s is not ready: %w", n.ID, err)
	}
	return nil
}

// DiskBytes is the size of the files in the node's data folder.
func (n *Node) DiskBytes() (int64, error) {
	var total int64
	err := filepath.WalkDir(n.Data, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var info fs.FileInfo
			info, err = entry.Info()
			if err == nil {
				total += info.Size()
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // A running node removes files during the walk.
		}
		return err
	})
	return total, err
}

func (n *Node) leads(ctx context.Context) bool {
	var status struct {
		Leader string `json:"leader"`
	}
	err := n.probe(ctx, "/v1/cluster", &status)
	return err == nil && status.Leader == n.ID
}

// probe makes one GET on a connection of its own, so that a stopped node leaves no connection behind.
func (n *Node) probe(ctx context.Context, path string, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	api := rest.New(n.cluster.AdminToken)
	defer api.Close()
	if err := api.Do(ctx, n.URL, rest.Get(path), answer); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
