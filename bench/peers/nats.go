package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/rest"
	"github.com/busq/busq/bench/load"
	"github.com/busq/busq/raft/porttest"
)

const natsConfig = `server_name: %s
listen: %s
http: %s
jetstream { store_dir: %q, %s }
cluster { name: bench, listen: %s, routes: [nats://%s] }
`

var natsNames = []string{"n1", "n2", "n3"}

type natsCluster struct {
	program, folder, release string
	addresses, monitors      []string
	processes                [nodeCount]*harness.Process
}

func newNATS(s settings, folder string, syncing bool) (system, error) {
	release, err := exec.Command(s.nats, "--version").Output()
	if err != nil {
		return nil, fmt.Errorf("%w: run `go install github.com/nats-io/nats-server/v2@v2.15.3`, or set NATS_SERVER", err)
	}
	addresses, err := porttest.FreeAddresses(3 * nodeCount)
	if err != nil {
		return nil, err
	}
	n := &natsCluster{
		program: s.nats, folder: folder, release: strings.TrimSpace(string(release)),
		addresses: addresses[:nodeCount], monitors: addresses[nodeCount : 2*nodeCount],
	}
	routes := addresses[2*nodeCount:]
	syncSetting := ""
	if syncing {
		syncSetting = "sync_interval: always"
	}
	for i, name := range natsNames {
		config := fmt.Appendf(nil, natsConfig, name, n.addresses[i], n.monitors[i], filepath.Join(folder, name), syncSetting,
			routes[i], strings.Join(routes, ", nats://"))
		if err := os.WriteFile(filepath.Join(folder, name+".conf"), config, 0o600); err != nil {
			return nil, err
		}
	}
	return n, nil
}

func (n *natsCluster) start(ctx context.Context) (err error) {
	for i, name := range natsNames {
		if path := filepath.Join(n.folder, name); !n.processes[i].Running() {
			n.processes[i], err = harness.Launch(exec.Command(n.program, "--config", path+".conf"), path+".log")
			if err != nil {
				return err
			}
		}
	}
	for i, process := range n.processes {
		if err := process.Await(ctx, func() error { return natsHealth(ctx, n.monitors[i]) }); err != nil {
			return err
		}
	}
	return nil
}

func natsHealth(ctx context.Context, monitor string) error {
	api := rest.New("")
	defer api.Close()
	response, err := api.Send(ctx, "http://"+monitor, rest.Get("/healthz"))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("/healthz answers %s", response.Status)
	}
	return nil
}

func (n *natsCluster) version() string { return n.release }

func (n *natsCluster) nodes() []*harness.Process { return n.processes[:] }

func (n *natsCluster) stop() {
	for _, process := range n.processes {
		process.Kill()
	}
}

func (n *natsCluster) open(ctx context.Context, r row, _ contender) (*session, error) {
	connections := &natsConnections{addresses: n.addresses, share: r.sharesConnection()}
	if r.onBus() {
		return &session{bus: newNATSBus(connections), close: connections.close}, nil
	}
	queue, err := newNATSQueue(ctx, connections, r)
	if err != nil {
		_ = connections.close(ctx)
		return nil, err
	}
	if r.bound {
		bind := func(ctx context.Context) (load.Get, error) { return queue.bind(ctx, r.load.Batch) }
		return boundSession(queue.Producer, bind, queue.close), nil
	}
	return &session{queue: queue, leader: n.processes[slices.Index(natsNames, queue.leader)], close: queue.close}, nil
}
