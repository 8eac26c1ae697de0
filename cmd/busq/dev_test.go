package main

import (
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
	"github.com/busq/busq/cmd/busq/internal/node"
	"github.com/busq/busq/raft/porttest"
)

// freePorts returns the first of six free ports in a row.
func freePorts(t *testing.T) int {
	for {
		free, err := porttest.FreeAddresses(node.DevPorts)
		if err != nil {
			t.Fatal(err)
		}
		first := netip.MustParseAddrPort(free[0]).Port()
		last := netip.MustParseAddrPort(free[node.DevPorts-1]).Port()
		if last-first == node.DevPorts-1 {
			return int(first)
		}
	}
}

func TestDevOutlivesItsLeaderAndStopsEveryNode(t *testing.T) {
	runsTheProgram(t)
	data := t.TempDir()
	port := strconv.Itoa(freePorts(t))
	dev := busq(t, nil, "dev", "--data", data, "--port", port, "--restart-after", "0", "--json")
	announcement, err := dev.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := dev.Start(); err != nil {
		t.Fatal(err)
	}
	var started struct{ Nodes []node.DevNode }
	if err := json.NewDecoder(announcement).Decode(&started); err != nil {
		t.Fatal(err)
	}
	nodes := map[string]node.DevNode{}
	var urls []string
	for _, n := range started.Nodes {
		nodes[n.ID] = n
		urls = append(urls, n.URL)
	}
	env := []string{
		"BUSQ_URL=" + strings.Join(urls, ","), "BUSQ_TOKEN_FILE=" + filepath.Join(data, server.AdminTokenFile),
		"BUSQ_RETRY_FOR=1m",
	}
	output, err := busq(t, nil, "dev", "--data", data, "--port", port).CombinedOutput()
	if err == nil || !strings.Contains(string(output), "--port") {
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
	if err := eventually(func() error {
		if !leader.IsReady(t.Context()) {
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

	if err := errors.Join(dev.Process.Signal(syscall.SIGTERM), dev.Wait()); err != nil {
		t.Fatal(err)
	}
	for _, n := range nodes {
		if err := syscall.Kill(n.PID, 0); !errors.Is(err, syscall.ESRCH) || n.IsReady(t.Context()) {
			t.Errorf("%s is still running", n.ID)
		}
	}
	if info, err := os.Stat(filepath.Join(data, "cluster-secret")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the cluster's secret: %v, %v", info, err)
	}
}
