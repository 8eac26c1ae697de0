package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/rest"
)

func TestOnlyTheNodeWhoseDiskIsFullSaysSo(t *testing.T) {
	r := startThree(t, simulated)
	leader := r.leader()
	full := r.others(leader)[0]
	defer r.inject(fillDisk, full)()
	r.awaitMetric(full, "busq_disk_full", 1)
	r.await(func() error {
		if err := r.api.Do(r.ctx, leader.url, rest.Post("/v1/queues/q/messages", 0), nil); rest.Code(err) != wire.CodeDiskFull {
			return errors.Join(errors.New("the push was not refused for want of space"), err)
		}
		return nil
	})
	for _, n := range r.others(full) {
		r.awaitMetric(n, "busq_disk_full", 0)
	}
}

func TestAFullDiskRefusesPushesAndStillDrains(t *testing.T) {
	const room = 32 << 20
	r := startThree(t, simulated)
	for _, n := range r.members() {
		n.machine().Disk.Resize(minFreeDisk + room)
	}
	leader := r.leader()
	for err := error(nil); rest.Code(err) != wire.CodeDiskFull; {
		err = r.api.Do(r.ctx, leader.url, bulk(), nil)
		if err != nil && !rest.NotApplied(err) && !rest.Unknown(err) || r.ctx.Err() != nil {
			t.Fatal(err)
		}
	}
	// Something else takes the rest of the room, so that the disks stay full while the log is trimmed.
	for _, n := range r.members() {
		n.machine().Disk.Resize(minFreeDisk)
	}
	for _, n := range r.members() {
		r.awaitMetric(n, "busq_disk_full", 1)
	}
	var status wire.Cluster
	r.retry(rest.Get("/v1/cluster"), &status)
	if !slices.ContainsFunc(status.Nodes, func(n wire.Node) bool { return n.Disk != nil && n.Disk.Full }) {
		t.Errorf("the status shows no full disk: %+v", status.Nodes)
	}
	if _, err := r.client.Push(r.ctx, "q", 0, client.PushOptions{}); client.Code(err) != string(wire.CodeDiskFull) {
		t.Errorf("a push gave %v", err)
	}
	if taken, err := r.client.Take(r.ctx, "bulk", client.TakeOptions{}); len(taken) != 1 {
		t.Errorf("a take gave %d messages and %v", len(taken), err)
	}
	for r.counts("bulk") != (wire.Counts{}) {
		r.must(r.client.Delete(r.ctx, receipts(r.lock("bulk", client.LockOptions{Max: bulkMessages}))...))
	}
	// The log keeps its share of the disk, whatever the queues hold. The state gives back all of its disk.
	for _, n := range r.members() {
		r.await(func() error {
			for path, size := range n.machine().Files() {
				if strings.Contains(path, "state-") && size > 100<<10 {
					return fmt.Errorf("%s still holds %d bytes", path, size)
				}
			}
			return nil
		})
		n.machine().Disk.Resize(0)
	}
	r.retry(pushTo("q"), nil)
	r.recover()
}

func TestCallersCannotUseUpTheDescriptorsThatStorageNeeds(t *testing.T) {
	const descriptors = 256
	r := layOut(t, 1, processes)
	lone := r.nodes[0].process()
	binary, err := harness.Binary()
	r.must(err)
	command := exec.Command("sh", "-c", fmt.Sprintf(`ulimit -n %d && exec "$@"`, descriptors), "sh", binary, "serve",
		"--data", lone.Data, "--listen", lone.Address)
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "BUSQ_ADMIN_TOKEN=" + r.token}
	lone.Process, err = harness.Launch(command, r.nodes[0].logPath)
	r.must(err)
	r.must(lone.WaitReady(r.ctx))
	r.retry(bulk(), nil) // This connection stays open for the calls below.

	var crowd []net.Conn
	for range 2 * descriptors {
		conn, err := net.Dial("tcp", lone.Address)
		r.must(err)
		defer conn.Close()
		crowd = append(crowd, conn)
	}
	newcomer := rest.New(r.token)
	defer newcomer.Close()
	if err := newcomer.Do(r.ctx, lone.URL, pushTo("q"), nil); err == nil {
		t.Error("a new caller was served")
	}
	const batches = 24 // These need new files for the log and for the state.
	for range batches - 1 {
		r.retry(bulk(), nil)
	}
	for _, conn := range crowd {
		conn.Close()
	}
	r.must(newcomer.Retry(r.ctx, []string{lone.URL}, pushTo("q"), nil))
	r.must(lone.Restart(r.ctx))
	r.wantCounts("bulk", wire.Counts{Ready: batches * bulkMessages})
}

func TestAStartWithoutDescriptorsTakesNothingForDamaged(t *testing.T) {
	r := startThree(t, simulated)
	victim := r.others(r.leader())[0]
	r.retry(bulk(), nil)
	r.must(r.verify(r.ctx))
	opens := []errorfs.OpKind{errorfs.OpOpen, errorfs.OpOpenDir, errorfs.OpCreate, errorfs.OpList, errorfs.OpLock}
	refused := true
	for allowed := int64(0); refused; allowed++ {
		victim.Kill()
		var opened atomic.Int64
		heal := victim.machine().Disk.Intercept(func(_ context.Context, op errorfs.Op) error {
			if slices.Contains(opens, op.Kind) && opened.Add(1) == allowed+1 {
				return &os.PathError{Op: "open", Path: op.Path, Err: syscall.EMFILE}
			}
			return nil
		})
		r.must(victim.Start())
		r.await(func() error {
			if !victim.Running() || r.probe(r.ctx, victim, "/healthz", nil) == nil {
				return nil
			}
			return errors.New("the node neither serves nor exits")
		})
		heal()
		refused = opened.Load() > allowed
	}
	r.recover()
	for path := range victim.machine().Files() {
		if strings.Contains(path, "damaged-") {
			t.Fatalf("%s was set aside", filepath.Dir(path))
		}
	}
}
