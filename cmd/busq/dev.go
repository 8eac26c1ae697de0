package main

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
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/busq/busq/api/server"
	"github.com/busq/busq/api/wire"
)

const (
	devNodes = 3
	// devPorts counts a client port and a peer port for each node.
	devPorts          = 2 * devNodes
	devProbeInterval  = 50 * time.Millisecond
	clusterSecretFile = "cluster-secret"
)

// A devCluster is the node processes of 'busq dev'.
type devCluster struct {
	*output
	data         string
	port         int
	restartAfter time.Duration
}

// A devNode is one of them, as --json shows it.
type devNode struct {
	ID  string `json:"id"`
	URL string `json:"url"`
	PID int    `json:"pid"`
	Log string `json:"log"`

	arguments []string
}

func (a *app) devCommand() *cobra.Command {
	d := &devCluster{output: a.output}
	command := &cobra.Command{
		Use:   "dev",
		Short: "Run a cluster of three on this machine",
		Long: `Run a cluster of three on this machine, each node a process of its own. Kill one
to watch the others carry on; it is started again after a while. Ctrl-C stops
them all. Their data, secrets and logs stay in the folder for the next time.`,
		Example: `  busq dev
  busq dev --port 8420 --restart-after never`,
		Args: between(0, 0),
		RunE: func(command *cobra.Command, _ []string) error { return d.run(command.Context()) },
	}
	command.Flags().StringVar(&d.data, "data", "busq-dev", "the folder, `DIR`, for all three")
	command.Flags().IntVar(&d.port, "port", 7420, "the first of six ports in a row: clients, then peers, for each node")
	durationFlag(command.Flags(), &d.restartAfter, "restart-after", 15*time.Second, "how long a node stays down, or never")
	return command
}

func (d *devCluster) run(ctx context.Context) error {
	nodes, err := d.prepare()
	if err != nil {
		return err
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	// The nodes are outside the terminal's process group, so they do not hear it close.
	ctx, stopAll := signal.NotifyContext(ctx, syscall.SIGHUP)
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
		if !allReady(running, nodes) {
			return nil
		}
		close(ready)
		return d.announce(nodes)
	})
	return group.Wait()
}

// prepare checks the ports, and makes the folder and its secrets.
func (d *devCluster) prepare() ([]devNode, error) {
	if d.port < 1 || d.port > math.MaxUint16-devPorts+1 {
		return nil, usage("--port %d: use one from 1 to %d", d.port, math.MaxUint16-devPorts+1)
	}
	addresses := make([]string, devPorts)
	for i := range addresses {
		addresses[i] = fmt.Sprintf("127.0.0.1:%d", d.port+i)
		listener, err := net.Listen("tcp", addresses[i])
		if err != nil {
			return nil, fmt.Errorf("%w; stop what runs there, or choose other ports with --port", err)
		}
		listener.Close()
	}
	if err := os.MkdirAll(d.data, 0o700); err != nil {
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
	nodes, peers := make([]devNode, devNodes), make([]string, devNodes)
	for i := range peers {
		peers[i] = fmt.Sprintf("n%d=%s", i+1, addresses[2*i+1])
	}
	for i := range nodes {
		id := fmt.Sprintf("n%d", i+1)
		nodes[i] = devNode{ID: id, URL: "http://" + addresses[2*i], Log: d.path(id + ".log"), arguments: []string{
			"serve", "--id", id, "--data", d.path(id), "--listen", addresses[2*i],
			"--peer-listen", addresses[2*i+1], "--peers", strings.Join(peers, ","),
		}}
	}
	return nodes, nil
}

func (d *devCluster) path(name string) string { return filepath.Join(d.data, name) }

// start runs a node until ctx ends.
func (d *devCluster) start(ctx context.Context, node devNode) (*exec.Cmd, error) {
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
	// The user's variables describe one node, and would be wrong for three.
	process.Env = append(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "BUSQ_") && !strings.HasPrefix(variable, "BUSQ_LOG_")
	}), "BUSQ_ADMIN_TOKEN_FILE="+d.path(server.AdminTokenFile), "BUSQ_CLUSTER_SECRET_FILE="+d.path(clusterSecretFile))
	process.Stdout, process.Stderr, process.SysProcAttr = log, log, childAttributes()
	process.Cancel = func() error { return process.Process.Signal(syscall.SIGTERM) }
	process.WaitDelay = shutdownTimeout
	return process, process.Start()
}

// supervise starts a node again whenever it ends. One that ends before the cluster was ever ready is an error.
func (d *devCluster) supervise(ctx context.Context, node devNode, process *exec.Cmd, ready <-chan struct{}) error {
	for {
		_ = process.Wait() // its state, below, says more
		if ctx.Err() != nil {
			return nil
		}
		select {
		case <-ready:
		default:
			return fmt.Errorf("%s did not start (%s); see %s", node.ID, process.ProcessState, node.Log)
		}
		if wire.Duration(d.restartAfter) == wire.Never {
			d.note("%s has ended (%s).", node.ID, process.ProcessState)
			return nil
		}
		d.note("%s has ended (%s). It starts again in %s.", node.ID, process.ProcessState, wire.Duration(d.restartAfter))
		if !pause(ctx, max(d.restartAfter, devProbeInterval)) {
			return nil
		}
		var err error
		if process, err = d.start(ctx, node); err != nil {
			return unlessEnded(ctx, err)
		}
		d.note("%s is back, with pid %d.", node.ID, process.Process.Pid)
	}
}

func allReady(ctx context.Context, nodes []devNode) bool {
	for _, node := range nodes {
		for !isReady(ctx, node.URL) {
			if !pause(ctx, devProbeInterval) {
				return false
			}
		}
	}
	return true
}

func isReady(ctx context.Context, url string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/readyz", nil)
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

func (d *devCluster) announce(nodes []devNode) error {
	if d.json {
		return d.object(map[string]any{"nodes": nodes, "token_file": d.path(server.AdminTokenFile)})
	}
	var urls []string
	d.note("Three nodes are running, each with the console at its URL:\n")
	for _, node := range nodes {
		d.note("  %s  %s  pid %d  log %s", node.ID, node.URL, node.PID, node.Log)
		urls = append(urls, node.URL)
	}
	d.note("\nKill any one and the others carry on. Ctrl-C stops all. In another terminal:\n")
	return d.line("export BUSQ_URL=%s\nexport BUSQ_TOKEN=%s", strings.Join(urls, ","), fromFile(d.path(server.AdminTokenFile)))
}
