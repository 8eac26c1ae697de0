package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/busq/busq/api/server"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/failure"
)

const (
	devNodes = 3
	// DevPorts is how many ports in a row a DevCluster uses: a client port and a peer port for each node.
	DevPorts          = 2 * devNodes
	devProbeInterval  = 50 * time.Millisecond
	clusterSecretFile = "cluster-secret"
)

// A DevCluster is three node processes on this machine.
type DevCluster struct {
	// Data is the folder for the nodes' data, secrets and logs.
	Data      string
	FirstPort int
	// Broadcasts lets bus messages cross between projects.
	Broadcasts bool
	// RestartAfter is how long a node that has ended stays down. It may be wire.Never.
	RestartAfter time.Duration
	// Note tells the user that a node has ended or is back.
	Note func(format string, values ...any)
}

// A DevNode is one process of a DevCluster.
type DevNode struct {
	ID  string `json:"id"`
	URL string `json:"url"`
	PID int    `json:"pid"`
	Log string `json:"log"`

	arguments []string
}

// TokenFile returns the path of the file that holds the cluster's admin token.
func (d *DevCluster) TokenFile() string { return d.path(server.AdminTokenFile) }

// Run keeps the nodes running until ctx ends. It calls announce once, when all of them are ready.
func (d *DevCluster) Run(ctx context.Context, announce func([]DevNode) error) error {
	nodes, err := d.prepare()
	if err != nil {
		return err
	}
	ctx, stopAll := context.WithCancel(ctx)
	defer stopAll()

	group, running := errgroup.WithContext(ctx)
	ready := make(chan struct{})
	for i := range nodes {
		process, err := d.start(running, nodes[i])
		if err != nil {
			stopAll()
			return errors.Join(err, group.Wait())
		}
		nodes[i].PID = process.Process.Pid
		group.Go(func() error { return d.supervise(running, nodes[i], process, ready) })
	}
	group.Go(func() error {
		if !awaitReady(running, nodes) {
			return nil
		}
		close(ready)
		return announce(nodes)
	})
	return group.Wait()
}

// prepare checks that the ports are free, makes the folder and its secrets, and describes the nodes.
func (d *DevCluster) prepare() ([]DevNode, error) {
	const highestFirstPort = math.MaxUint16 - DevPorts + 1
	if d.FirstPort < 1 || d.FirstPort > highestFirstPort {
		return nil, failure.Usage("--port %d: use one from 1 to %d", d.FirstPort, highestFirstPort)
	}
	addresses := make([]string, DevPorts)
	for i := range addresses {
		addresses[i] = fmt.Sprintf("127.0.0.1:%d", d.FirstPort+i)
		listener, err := net.Listen("tcp", addresses[i])
		if err != nil {
			return nil, fmt.Errorf("%w; stop what runs there, or choose other ports with --port", err)
		}
		listener.Close()
	}
	if err := os.MkdirAll(d.Data, 0o700); err != nil {
		return nil, err
	}
	for _, name := range []string{server.AdminTokenFile, clusterSecretFile} {
		_, err := os.Stat(d.path(name))
		if errors.Is(err, fs.ErrNotExist) {
			err = os.WriteFile(d.path(name), []byte(rand.Text()+rand.Text()+"\n"), 0o600)
		}
		if err != nil {
			return nil, err
		}
	}
	peers := make([]string, devNodes)
	for i := range peers {
		peers[i] = fmt.Sprintf("n%d=%s", i+1, addresses[2*i+1])
	}
	nodes := make([]DevNode, devNodes)
	for i := range nodes {
		id := fmt.Sprintf("n%d", i+1)
		nodes[i] = DevNode{ID: id, URL: "http://" + addresses[2*i], Log: d.path(id + ".log"), arguments: []string{
			"serve", "--id", id, "--data", d.path(id), "--listen", addresses[2*i],
			"--peer-listen", addresses[2*i+1], "--peers", strings.Join(peers, ","), fmt.Sprint("--broadcasts=", d.Broadcasts),
		}}
	}
	return nodes, nil
}

func (d *DevCluster) path(name string) string { return filepath.Join(d.Data, name) }

// start starts a node's process, which gets SIGTERM when ctx ends.
func (d *DevCluster) start(ctx context.Context, node DevNode) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	log, err := os.OpenFile(node.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	process := exec.CommandContext(ctx, self, node.arguments...)
	process.Env = append(slices.DeleteFunc(os.Environ(), describesOneNode),
		"BUSQ_ADMIN_TOKEN_FILE="+d.TokenFile(), "BUSQ_CLUSTER_SECRET_FILE="+d.path(clusterSecretFile))
	process.Stdout = log
	process.Stderr = log
	process.SysProcAttr = childAttributes()
	process.Cancel = func() error { return process.Process.Signal(syscall.SIGTERM) }
	process.WaitDelay = shutdownTimeout
	return process, process.Start()
}

// describesOneNode reports whether a variable of the user's, such as BUSQ_DATA, would be wrong for three nodes.
func describesOneNode(variable string) bool {
	return strings.HasPrefix(variable, "BUSQ_") && !strings.HasPrefix(variable, "BUSQ_LOG_")
}

// supervise starts a node again whenever it ends. It returns an error if the node ends before the cluster is ready.
func (d *DevCluster) supervise(ctx context.Context, node DevNode, process *exec.Cmd, ready <-chan struct{}) error {
	for {
		_ = process.Wait() // ProcessState, which is reported below, says how it ended.
		if ctx.Err() != nil {
			return nil
		}
		select {
		case <-ready:
		default:
			return fmt.Errorf("%s did not start (%s); see %s", node.ID, process.ProcessState, node.Log)
		}
		if wire.Duration(d.RestartAfter) == wire.Never {
			d.Note("%s has ended (%s).", node.ID, process.ProcessState)
			return nil
		}
		d.Note("%s has ended (%s). It starts again in %s.", node.ID, process.ProcessState, wire.Duration(d.RestartAfter))
		if !sleep(ctx, max(d.RestartAfter, devProbeInterval)) {
			return nil
		}
		var err error
		process, err = d.start(ctx, node)
		if err != nil && ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		d.Note("%s is back, with pid %d.", node.ID, process.Process.Pid)
	}
}

// awaitReady waits until every node is ready. It reports false if ctx ends first.
func awaitReady(ctx context.Context, nodes []DevNode) bool {
	for _, node := range nodes {
		for !node.IsReady(ctx) {
			if !sleep(ctx, devProbeInterval) {
				return false
			}
		}
	}
	return true
}

// IsReady reports whether the node answers its readiness probe with 200.
func (n DevNode) IsReady(ctx context.Context) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, n.URL+"/readyz", nil)
	if err != nil {
		return false
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}
