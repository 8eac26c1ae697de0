package raft

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	hashicorp "github.com/hashicorp/raft"

	"github.com/busq/busq/raft/internal/membership"
)

func TestALeadersSyncTimeLeavesOutTheWaitForItsFollowers(t *testing.T) {
	const followersSync = 150 * time.Millisecond
	var slowed sync.Map
	var quick atomic.Int64
	r := newRig(t, 3, func(n *testNode) {
		isSlowed := func() bool { _, found := slowed.Load(n); return found }
		n.settings.ObserveSync = func(took time.Duration) {
			if _, begun := slowed.Load("begun"); begun && !isSlowed() && took < followersSync {
				quick.Add(1)
			}
		}
		n.wrap = func(disk vfs.FS) vfs.FS {
			return errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
				if op.Kind == errorfs.OpFileSyncData && isSlowed() {
					time.Sleep(followersSync)
				}
				return nil
			}))
		}
	})
	leader, followers := r.roles()
	for _, n := range followers {
		slowed.Store(n, true)
	}
	r.put(leader, "first")
	slowed.Store("begun", true)
	for i := range 5 {
		r.put(leader, fmt.Sprint(i))
	}
	if quick.Load() < 3 {
		t.Fatalf("%d of the leader's 5 syncs took less than its followers'", quick.Load())
	}
}

func TestALongApplyIsNotBlamedOnTheDisk(t *testing.T) {
	skipIfShort(t)
	r := newRig(t, 3, nil)
	leader, followers := r.roles()
	slow := followers[0]
	slow.set.paused.Lock()
	defer slow.set.paused.Unlock()
	r.put(leader, "slow")
	eventually(t, "the stall is logged", func() bool { return slow.logs.has("it steps down") })
	if slow.logs.has("the disk is not answering") || !slow.logs.has("applying the log is taking too long") {
		t.Fatal("the log blames the disk")
	}
}

func TestARemovedNodeKnowsIt(t *testing.T) {
	for _, down := range []bool{false, true} {
		t.Run(fmt.Sprint("down at its removal: ", down), func(t *testing.T) {
			r := newRig(t, 3, nil)
			leader, followers := r.roles()
			gone := followers[0]
			if down {
				r.stop(gone)
			}
			r.change(func() error { return leader.RemoveMember(t.Context(), gone.settings.Name) })
			if down {
				must(t, r.start(gone))
			}
			eventually(t, "it knows", gone.Removed)
			if leader.Removed() || followers[1].Removed() {
				t.Fatal("a member believes that it was removed")
			}
		})
	}
}

func TestARemovedNodeKnowsItUnderALeaderThatItNeverMet(t *testing.T) {
	r := newRig(t, 3, nil)
	gone, stays := r.nodes[2], r.nodes[1]
	r.stop(gone)
	r.change(func() error { return stays.AddMember(t.Context(), "n4", "n4:1") })
	added := r.addNode("n4", append([]Peer{{"n4", "n4:1"}}, stays.settings.Peers...), nil)
	must(t, r.start(added))
	r.ready(added)
	r.change(func() error { return stays.RemoveMember(t.Context(), "n3") })
	eventually(t, "the new member leads", func() bool {
		leader, _ := r.roles()
		members := leader.members()
		if i := slices.IndexFunc(members, func(s hashicorp.Server) bool { return membership.ID(s.ID) == added.id }); leader != added {
			_ = leader.raft.Load().LeadershipTransferToServer(members[i].ID, members[i].Address).Error()
		}
		return leader == added
	})
	must(t, r.start(gone))
	eventually(t, "it knows", gone.Removed)
}
