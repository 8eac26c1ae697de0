package raft

import (
	"context"
	"crypto/rand"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	hashicorp "github.com/hashicorp/raft"

	"github.com/busq/busq/raft/internal/rpc"
)

// fill stores items that do not compress.
func (r *rig) fill(n *testNode, items, bytesEach int) {
	for range items {
		item := make([]byte, bytesEach)
		_, _ = rand.Read(item)
		r.put(n, string(item))
	}
}

// outrunItem makes the log longer each time, and the state only once.
var outrunItem = strings.Repeat("the same item", 11_000)

// outrun stores items until no running node's log reaches back to where a stopped one is.
func (r *rig) outrun(leader *testNode, stoppedAt uint64, running ...*testNode) {
	eventually(r.t, "the logs have moved on", func() bool {
		r.put(leader, outrunItem)
		time.Sleep(reportInterval / 2)
		return !slices.ContainsFunc(running, func(n *testNode) bool { first, _ := n.store.Span(); return first <= stoppedAt+1 })
	})
}

// A distant follower keeps up only if each round trip carries all that it lacks.
func TestOneAppendCarriesAFollowersWholeBacklog(t *testing.T) {
	r := newRig(t, 3, nil)
	leader, followers := r.roles()
	r.stop(followers[0])
	r.fill(leader, 400, 10)
	var syncs atomic.Int64
	followers[0].settings.ObserveSync = func(time.Duration) { syncs.Add(1) }
	must(t, r.start(followers[0]))
	r.ready(followers[0])
	if syncs.Load() > 10 {
		t.Fatalf("400 entries took %d appends", syncs.Load())
	}
}

func TestAMajorityElectsALeaderThatOneOfItHasNotHeardOf(t *testing.T) {
	r := newRig(t, 3, nil)
	n1, n2, n3 := r.nodes[0], r.nodes[1], r.nodes[2]
	r.stop(n3)
	r.put(n2, "a")
	r.change(func() error { return n2.AddMember(t.Context(), "n4", "n4:1") })
	n4 := r.addNode("n4", append([]Peer{{"n4", "n4:1"}}, n1.settings.Peers...), nil)
	must(t, r.start(n4))
	r.ready(n4)
	r.change(func() error { return n2.RemoveMember(t.Context(), "n1") })
	r.stop(n1)
	r.put(n4, "b")
	r.stop(n2)
	must(t, r.start(n3))
	r.put(n3, "c")
}

// A fixedDisk always has the same free space.
type fixedDisk struct {
	vfs.FS
	free uint64
}

func (d fixedDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: d.free}, nil
}

func TestAFollowerCatchesUpFromTheLogWhileThatIsCheaperThanACopy(t *testing.T) {
	skipIfShort(t)
	const segmentBytes, stateSegments = 128 << 10, 10
	r := newRig(t, 3, func(n *testNode) {
		n.settings.RetainBytes, n.wrap = 2*segmentBytes, func(disk vfs.FS) vfs.FS { return fixedDisk{disk, 1 << 40} }
	})
	r.fill(r.nodes[0], stateSegments, segmentBytes)
	r.expectEqual(r.nodes[0], 3, stateSegments)
	for _, n := range r.nodes { // a node measures its state as it starts
		must(t, n.Close())
		must(t, r.start(n))
	}
	r.ready(r.nodes...)
	leader, followers := r.roles()
	away := followers[0]
	wasCopied := func() bool {
		must(t, r.start(away))
		r.expectEqual(away, 3, stateSegments+1)
		_, err := away.disk.Stat("/data/state-2")
		return err == nil
	}

	r.stop(away)
	for range stateSegments / 2 {
		r.put(leader, outrunItem)
		time.Sleep(2 * reportInterval) // the log is cut as often as that at most
	}
	if wasCopied() {
		t.Fatal("it was sent a copy in place of a shorter log")
	}
	r.stop(away)
	r.outrun(leader, leader.Applied(), leader, followers[1])
	if !wasCopied() {
		t.Fatal("it was not sent a copy in place of a longer log")
	}
}

func TestASlowFollowerTakesOnlySoMuchMoreThanItHasApplied(t *testing.T) {
	skipIfShort(t)
	r := newSoleRig(t, 3, func(n *testNode) { n.settings.RetainBytes = 1 << 30 })
	leader, followers := r.roles()
	slow := followers[0]
	slow.set.paused.Lock()
	resume := sync.OnceFunc(slow.set.paused.Unlock)
	defer resume()
	item := strings.Repeat("x", 512<<10)
	for range 72 {
		r.put(leader, item)
	}
	_, last := slow.store.Span()
	if taken := int(last-slow.Applied()) * 512 << 10; taken > 28<<20 {
		t.Errorf("it holds %d MiB that it has not applied", taken>>20)
	}
	resume()
	r.expectEqual(slow, 3, 1)
}

func TestALeaderThatCannotDialItsOnlyFollowerIsCalledBack(t *testing.T) {
	skipIfShort(t)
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

// The leader sends again when its link goes idle, and each append that still waited would keep its memory.
func TestAnAppendDoesNotWaitForEverOnAStuckFollower(t *testing.T) {
	skipIfShort(t)
	n := newRig(t, 1, nil).nodes[0]
	stuck, done := backlog{bytes: backlogBytes, checkpoint: n.Applied() + 1}, make(chan error, 1)
	go func() { done <- stuck.admit(n.Node, &rpc.Message{Entries: []*hashicorp.Log{{}}}) }()
	eventually(t, "the append gives up", func() bool { return len(done) > 0 })
	if <-done == nil {
		t.Fatal("it was admitted")
	}
}

// The library reads an append's entries one by one, while a new leader may be rewriting them.
func TestAnAppendThatWasReadInAnEarlierTermIsNotSent(t *testing.T) {
	r := newRig(t, 3, nil)
	leader, followers := r.roles()
	request := &hashicorp.AppendEntriesRequest{Term: leader.store.Vote().Term - 1, Entries: []*hashicorp.Log{{Index: 1}}}
	if leader.transport.AppendEntries(hashicorp.ServerID(followers[0].id), "", request, new(hashicorp.AppendEntriesResponse)) == nil {
		t.Fatal("it was sent")
	}
}
