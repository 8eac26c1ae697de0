package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/busq/busq/api/server"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/raft/porttest"
)

// freePorts finds the first of six in a row.
func freePorts(t *testing.T) int {
	for {
		free, err := porttest.FreeAddresses(devPorts)
		if err != nil {
			t.Fatal(err)
		}
		first, last := netip.MustParseAddrPort(free[0]).Port(), netip.MustParseAddrPort(free[devPorts-1]).Port()
		if last-first == devPorts-1 {
			return int(first)
		}
	}
}

func TestDevOutlivesItsLeaderAndStopsEveryNode(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	data, port := t.TempDir(), strconv.Itoa(freePorts(t))
	dev, err := harness.Launch(busq(t, nil, "dev", "--data", data, "--port", port, "--restart-after", "0", "--json"), filepath.Join(data, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer dev.Kill()
	var started struct{ Nodes []devNode }
	if err := dev.Await(ctx, func() error { return json.Unmarshal([]byte(dev.Log()), &started) }); err != nil {
		t.Fatal(err)
	}
	nodes, urls := map[string]devNode{}, []string{}
	for _, node := range started.Nodes {
		nodes[node.ID], urls = node, append(urls, node.URL)
	}
	env := []string{"BUSQ_URL=" + strings.Join(urls, ","), "BUSQ_TOKEN_FILE=" + filepath.Join(data, server.AdminTokenFile), "BUSQ_RETRY_FOR=1m"}
	if output, err := busq(t, nil, "dev", "--data", data, "--port", port).CombinedOutput(); err == nil || !strings.Contains(string(output), "--port") {
		t.Errorf("a second cluster on the same ports: %v: %s", err, output)
	}

	outputOf(t, busq(t, env, "push", "q", "1"))
	var cluster wire.Cluster
	if err := json.Unmarshal([]byte(outputOf(t, busq(t, env, "cluster", "status", "--json"))), &cluster); err != nil {
		t.Fatal(err)
	}
	leader, known := nodes[cluster.Leader]
	if !known {
		t.Fatalf("the leader is %q", cluster.Leader)
	}
	if err := syscall.Kill(leader.PID, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	outputOf(t, busq(t, env, "push", "q", "2"))
	if got := outputOf(t, busq(t, env, "take", "q", "--all")); got != "1\n2\n" {
		t.Errorf("took %q", got)
	}
	if err := dev.Await(ctx, func() error {
		if !isReady(ctx, leader.URL) {
			return fmt.Errorf("%s is not back", leader.ID)
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}

	spare, err := porttest.FreeAddresses(1)
	if err != nil {
		t.Fatal(err)
	}
	outputOf(t, busq(t, env, "cluster", "add", "n4", spare[0]))
	if got := outputOf(t, busq(t, env, "cluster", "status")); !regexp.MustCompile(`n4 +learner +UNREACHABLE`).MatchString(got) {
		t.Errorf("after adding a node that does not run:\n%s", got)
	}
	outputOf(t, busq(t, env, "cluster", "remove", "n4", "--yes"))
	if got := outputOf(t, busq(t, env, "cluster", "status")); strings.Contains(got, "n4 ") {
		t.Errorf("after removing it:\n%s", got)
	}

	if err := dev.Terminate(ctx); err != nil {
		t.Fatal(err)
	}
	for _, node := range nodes {
		if err := syscall.Kill(node.PID, 0); !errors.Is(err, syscall.ESRCH) || isReady(ctx, node.URL) {
			t.Errorf("%s is still running", node.ID)
		}
	}
	if info, err := os.Stat(filepath.Join(data, clusterSecretFile)); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the cluster's secret: %v, %v", info, err)
	}
}
