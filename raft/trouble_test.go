package raft

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// fill stores items that do not compress.
func (r *rig) fill(n *testNode, items, bytesEach int) {
	for range items {
		item := make([]byte, bytesEach)
		_, _ = rand.Read(item)
		r.put(n, string(item))
	}
}

// outrun stores items until no running node's log reaches back to where a stopped one is.
func (r *rig) outrun(leader *testNode, stoppedAt uint64, running ...*testNode) {
	eventually(r.t, "the logs have moved on", func() bool {
		for range 10 {
			r.put(leader, strings.Repeat("the same item", 50_000))
		}
		return !slices.ContainsFunc(running, func(n *testNode) bool { first, _ := n.store.Span(); return first < stoppedAt+20 })
	})
}

// A distant follower keeps up only if each round trip carries all that it lacks.
func TestOneAppendCarriesAFollowersWholeBacklog(t *testing.T) {
	r := newRig(t, 3, nil)
	leader, followers := r.roles()
	r.stop(followers[0])
	r.fill(leader, 1500, 10)
	var syncs atomic.Int64
	followers[0].settings.ObserveSync = func(time.Duration) { syncs.Add(1) }
	must(t, r.start(followers[0]))
	r.ready(followers[0])
	if syncs.Load() > 10 {
		t.Fatalf("1,500 entries took %d appends", syncs.Load())
	}
}

func TestAMajorityElectsALeaderThatOneOfItHasNotHeardOf(t *testing.T) {
	r := newRig(t, 3, nil)
	n1, n2, n3 := r.nodes[0], r.nodes[1], r.nodes[2]
	r.stop(n3)
	r.put(n2, "a")
	r.change(func() error { return n2.AddMember(t.Context(), "n4", "n4:1") })
	n4 := r.lay("n4", append([]Peer{{"n4", "n4:1"}}, n1.settings.Peers...), nil)
	must(t, r.start(n4))
	r.ready(n4)
	r.change(func() error { return n2.RemoveMember(t.Context(), "n1") })
	r.stop(n1)
	r.put(n4, "b")
	r.stop(n2)
	must(t, r.start(n3))
	r.put(n3, "c")
}

func TestASlowInstallIsNotRepeated(t *testing.T) {
	r := newRig(t, 3, func(n *testNode) { n.settings.RetainBytes = 1 << 20 })
	leader, followers := r.roles()
	slow := followers[0]
	r.stop(slow)
	r.outrun(leader, leader.Applied(), leader, followers[1])

	var installs atomic.Int64
	slow.wrap = func(disk vfs.FS) vfs.FS {
		return errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpCreate && strings.HasSuffix(op.Path, ".sst") && strings.Contains(op.Path, "state-2") && installs.Add(1) == 1 {
				time.Sleep(2*idleTimeout + time.Second)
			}
			return nil
		}))
	}
	must(t, r.start(slow))
	for i := 0; !slow.Readiness().Ready; i++ {
		r.put(leader, fmt.Sprint(i))
		time.Sleep(50 * time.Millisecond)
	}
	if _, err := slow.disk.Stat("/data/state-2"); err != nil {
		t.Fatalf("the first snapshot is not the one in use: %v", err)
	}
}

// A smallDisk reports the space that its files leave, and the most that they ever took.
type smallDisk struct {
	vfs.FS
	capacity uint64
	peak     *atomic.Uint64
}

func (d smallDisk) used(path string) (bytes uint64) {
	if info, err := d.Stat(path); err == nil && !info.IsDir() {
		return uint64(info.Size())
	}
	names, _ := d.List(path)
	for _, name := range names {
		bytes += d.used(d.PathJoin(path, name))
	}
	return bytes
}

func (d smallDisk) GetDiskUsage(path string) (vfs.DiskUsage, error) {
	used := d.used(path)
	d.peak.Store(max(d.peak.Load(), used))
	return vfs.DiskUsage{TotalBytes: d.capacity, UsedBytes: used, AvailBytes: d.capacity - min(used, d.capacity)}, nil
}

func TestAFollowerWithNoRoomForTwoStatesRejoins(t *testing.T) {
	r := newSoleRig(t, 3, func(n *testNode) { n.settings.RetainBytes, n.settings.MinFreeDisk = 1<<20, 40<<20 })
	leader, followers := r.roles()
	full := followers[0]
	r.fill(leader, 250, 512<<10)
	r.expectEqual(full, 3, 250)
	must(t, full.Close())
	r.outrun(leader, leader.Applied(), leader, followers[1])

	small := smallDisk{FS: full.disk, peak: new(atomic.Uint64)}
	small.capacity = small.used("/data")*10/7 + 10<<20
	full.wrap = func(vfs.FS) vfs.FS { return small }
	must(t, r.start(full))
	eventually(t, "it has rejoined", func() bool {
		if leader.DiskFull() {
			t.Fatal("pushes were refused")
		}
		return full.Readiness().Ready
	})
	r.expectEqual(full, 3, 251)
	if small.peak.Load() > small.capacity || len(full.fatal) > 0 {
		t.Fatalf("it used %d bytes of %d, and gave up %d times", small.peak.Load(), small.capacity, len(full.fatal))
	}
}

// An ampleDisk has room to keep a log.
type ampleDisk struct{ vfs.FS }

func (ampleDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: 1 << 40}, nil
}

func TestAFollowerCatchesUpFromTheLogWhileThatIsCheaperThanACopy(t *testing.T) {
	r := newSoleRig(t, 3, func(n *testNode) {
		n.settings.RetainBytes, n.wrap = 1<<20, func(disk vfs.FS) vfs.FS { return ampleDisk{disk} }
	})
	leader, followers := r.roles()
	r.fill(leader, 60, 512<<10)
	eventually(t, "the state has been measured", func() bool { return leader.Stats().DiskUsed > 28<<20 })
	r.expectEqual(followers[0], 3, 60)
	r.stop(followers[0])
	for range 8 {
		r.fill(leader, 2, 512<<10)
		time.Sleep(2 * reportInterval) // the log is cut as often as that at most
	}
	must(t, r.start(followers[0]))
	r.expectEqual(followers[0], 3, 76)
	if _, err := followers[0].disk.Stat("/data/state-2"); err == nil {
		t.Fatal("it was sent a copy")
	}
}

func TestASlowFollowerTakesOnlySoMuchMoreThanItHasApplied(t *testing.T) {
	r := newSoleRig(t, 3, func(n *testNode) { n.settings.RetainBytes = 1 << 30 })
	leader, followers := r.roles()
	slow := followers[0]
	slow.set.paused.Lock()
	resume := sync.OnceFunc(slow.set.paused.Unlock)
	defer resume()
	r.fill(leader, 100, 512<<10)
	_, last := slow.store.Span()
	if taken := int(last-slow.Applied()) * 512 << 10; taken > 32<<20 {
		t.Errorf("it holds %d MiB that it has not applied", taken>>20)
	}
	resume()
	r.expectEqual(slow, 3, 100)
}

func TestALeaderThatCannotDialItsOnlyFollowerIsCalledBack(t *testing.T) {
	var stale atomic.Pointer[testNode]
	r := newRig(t, 3, func(n *testNode) {
		dial := n.settings.Dial
		n.settings.Dial = func(ctx context.Context, address string) (net.Conn, error) {
			if target := stale.Load(); target != nil && address == target.settings.Name+":1" {
				<-ctx.Done() // the old address answers nothing
				return nil, ctx.Err()
			}
			return dial(ctx, address)
		}
	})
	leader, followers := r.roles()
	r.stop(followers[0])
	stale.Store(followers[0])
	r.put(leader, "missed")
	must(t, r.start(followers[0]))
	r.stop(followers[1])
	r.put(followers[0], "after")
}
