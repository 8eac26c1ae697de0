package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// probeTimeout bounds one question to a node, which may be stalled.
const probeTimeout = 2 * time.Second

var prober = &http.Client{Timeout: probeTimeout, Transport: &http.Transport{DisableKeepAlives: true}}

// Node is one member of a Cluster. A change to its fields takes effect at its next start.
type Node struct {
	*Process // the latest run; nil before the first

	Binary      string // the program to run
	ID          string
	Address     string // --listen
	URL         string
	PeerAddress string // --peer-listen
	Peers       string // --peers; empty for a lone node. Name proxies here to put them between nodes.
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

// Ready asks /readyz once.
func (n *Node) Ready(ctx context.Context) error {
	_, err := n.get(ctx, "/readyz")
	return err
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
			if info, err = entry.Info(); err == nil {
				total += info.Size()
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // a running node removes files during the walk
		}
		return err
	})
	return total, err
}

func (n *Node) leads(ctx context.Context) bool {
	var status struct {
		Leader string `json:"leader"`
	}
	body, err := n.get(ctx, "/v1/cluster")
	return err == nil && json.Unmarshal(body, &status) == nil && status.Leader == n.ID
}

func (n *Node) get(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, n.URL+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+n.cluster.AdminToken)
	response, err := prober.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", path, response.Status, body)
	}
	return body, err
}
