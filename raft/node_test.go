package raft

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	hashicorp "github.com/hashicorp/raft"
	"go.uber.org/goleak"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/raft/internal/membership"
	"github.com/busq/busq/raft/internal/rpc"
	"github.com/busq/busq/raft/internal/wake"
	"github.com/busq/busq/raft/peer"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, for elections and timeouts, so more fit than there are cores. The flag still overrides.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

func TestConcurrentCommandsShareEntriesAndGetTheirOwnResults(t *testing.T) {
	r := newRig(t, 3, nil)
	leader, _ := r.roles()
	before := leader.Applied()
	var numbers sync.Map
	var callers sync.WaitGroup
	for i := range 600 {
		callers.Go(func() { numbers.Store(r.put(r.nodes[i%3], fmt.Sprint(i)), i) })
	}
	callers.Wait()
	if entries := leader.Applied() - before; entries >= 600 {
		t.Errorf("600 commands took %d entries", entries)
	}
	for number := uint64(1); number <= 600; number += 37 {
		if item, _ := numbers.Load(number); r.put(leader, fmt.Sprint(item)) != number {
			t.Fatalf("the caller that sent %v was given another's result", item)
		}
	}
	r.expectEqual(leader, 3, 600)
}

func TestAFollowerBehindTheLogCatchesUpBySnapshotUnderLoad(t *testing.T) {
	skipIfShort(t)
	r := newRig(t, 3, func(n *testNode) { n.settings.RetainBytes = 32 << 10 })
	leader, followers := r.roles()
	behind := followers[0]
	r.stop(behind)
	stoppedAt := leader.Applied()

	var items atomic.Uint64
	loading, stop := context.WithCancel(t.Context())
	var load sync.WaitGroup
	// If the test fails early, the load must still end first: a failure after the test's end is a panic.
	defer load.Wait()
	defer stop()
	load.Go(func() {
		for wake.Sleep(loading, time.Millisecond) {
			r.put(leader, fmt.Sprint(items.Add(1), strings.Repeat(" ", 1000)))
		}
	})
	eventually(t, "both logs have moved on", func() bool {
		first, _ := leader.store.Span()
		other, _ := followers[1].store.Span()
		return min(first, other) > stoppedAt+2*libraryBatch
	})
	must(t, r.start(behind))
	r.ready(behind)
	stop()
	load.Wait()
	r.expectEqual(behind, 3, items.Load())
	if _, err := behind.disk.Stat("/data/state-1"); err == nil {
		t.Error("the follower still has its first state")
	}
	r.stop(behind)
	must(t, r.start(behind))
	r.expectEqual(behind, 3, items.Load())
}

func TestAStaleSnapshotIsNotInstalled(t *testing.T) {
	r := newRig(t, 3, nil)
	leader, followers := r.roles()
	r.put(leader, "old")
	old := leader.folder.State.Position()
	r.put(leader, "new")
	must(t, followers[0].WaitApplied(t.Context(), leader.Applied()))
	if _, err := (snapshotStore{followers[0].Node}).Create(0, old.Index, old.Term,
		snapshotMeta(old, new(membership.Config)).Configuration, 0, nil); err == nil {
		t.Fatal("the follower would go back to an older state")
	}
}

func TestAFolderPutBackFromACopyIsRebuilt(t *testing.T) {
	r := newRig(t, 3, nil)
	leader, followers := r.roles()
	victim := followers[0]
	copied := victim.disk.CrashClone(vfs.CrashCloneCfg{})
	incarnation := victim.id
	r.put(leader, "a")
	r.expectEqual(leader, 3, 1)
	r.stop(victim)
	victim.disk = copied
	must(t, r.start(victim))
	r.expectDamaged(victim)
	r.stop(victim)
	must(t, r.start(victim))
	r.ready(victim)
	r.expectEqual(victim, 3, 1)
	if victim.id == incarnation || leader.members().Has(incarnation) {
		t.Fatal("the node votes under the identity that forgot")
	}
}

func TestARolledBackNodeAnswersNoRequest(t *testing.T) {
	r := newRig(t, 3, nil)
	leader, followers := r.roles()
	victim := followers[0]
	members := leader.members()
	address := members[slices.IndexFunc(members, func(s hashicorp.Server) bool {
		return membership.ID(s.ID) == victim.id
	})].Address
	leader.reports.noteIndex(victim.id, victim.Applied()+1000)
	if answer, err := leader.transport.call(hashicorp.ServerID(victim.id), address, &rpc.Message{Kind: rpc.KindPreVote},
		true); err == nil {
		t.Fatalf("it answered %+v", answer)
	}
	r.expectDamaged(victim)
}

func TestAFollowerLearnsThatItRemovedTheLeaderThoughTheAnswerIsLost(t *testing.T) {
	leader, followers := newRig(t, 3, nil).roles()
	removed := make(chan error, 1)
	leader.changingMembers.Lock()
	go func() { removed <- followers[0].RemoveMember(t.Context(), leader.settings.Name) }()
	time.Sleep(200 * time.Millisecond) // for the call to leave; if it has not, nothing is lost
	followers[0].endpoint.Mesh(peer.Calls).SetMembers(nil)
	leader.changingMembers.Unlock()
	must(t, <-removed)
	eventually(t, "the leader is no member", func() bool { return len(followers[0].members()) == 2 })
}

func TestMembersComeAndGo(t *testing.T) {
	r := newRig(t, 3, nil)
	leader, followers := r.roles()
	r.put(leader, "a")
	r.change(func() error { return followers[0].AddMember(t.Context(), "n4", "n4:1") })
	added := r.addNode("n4", append([]Peer{{"n4", "n4:1"}}, leader.settings.Peers...), nil)
	must(t, r.start(added))
	r.ready(added)
	r.change(func() error { return added.RemoveMember(t.Context(), leader.settings.Name) })
	r.put(added, "b")
	r.expectEqual(added, 3, 2)
	if leader.Readiness().Ready {
		t.Error("a removed node is ready")
	}
	eventually(t, "it knows that it was removed", leader.Removed)
	if added.Removed() {
		t.Error("a member takes itself for removed")
	}

	r.stop(followers[0])
	eventually(t, "the loss is noticed", func() bool {
		return len(added.Readiness().Missing)+len(followers[1].Readiness().Missing) == 2
	})
	r.put(added, "c")
	if refusal, _ := errors.AsType[*problem.Refusal](added.RemoveMember(t.Context(), "n4")); refusal == nil ||
		!strings.Contains(refusal.Detail, "no majority") {
		t.Fatalf("removing one of the last two gave %v", refusal)
	}

	followers[0].settings.Peers = nil
	if err := r.start(followers[0]); err == nil || !strings.Contains(err.Error(), "--peers") {
		t.Fatalf("a member started alone gave %v", err)
	}
}

func TestAForwardedCallKeepsItsValuesRefusalsAndHangUps(t *testing.T) {
	type echo struct {
		None, Empty []string
		Zero        *time.Duration
	}
	waiting := make(chan struct{})
	ended := make(chan error, 1)
	routes := map[*Node]Handler[echo, echo]{}
	r := newRig(t, 3, func(n *testNode) {
		n.prepare = func(node *Node) {
			routes[node] = Route(node, "echo", func(ctx context.Context, call echo, wait time.Duration) (echo, error) {
				switch {
				case wait > 0:
					close(waiting)
					<-ctx.Done()
					ended <- context.Cause(ctx)
					return call, context.Cause(ctx)
				case call.Zero == nil:
					return call, &problem.Refusal{Code: problem.CodeRejected, Detail: "no", Details: []byte("1")}
				}
				return call, nil
			})
		}
	})
	_, followers := r.roles()
	route := routes[followers[0].Node]
	sent := echo{Empty: []string{}, Zero: new(time.Duration)}
	if got, err := route(t.Context(), sent, 0); err != nil || !reflect.DeepEqual(got, sent) {
		t.Errorf("got %#v, %v", got, err)
	}
	if _, err := route(t.Context(), echo{}, 0); !reflect.DeepEqual(err, &problem.Refusal{
		Code: problem.CodeRejected, Detail: "no", Details: []byte("1"),
	}) {
		t.Errorf("got %#v", err)
	}
	reason := errors.New("draining")
	ctx, cancel := context.WithCancelCause(t.Context())
	go func() {
		<-waiting
		cancel(reason)
	}()
	if _, err := route(ctx, sent, time.Hour); !errors.Is(err, reason) || !errors.Is(<-ended, context.Canceled) {
		t.Errorf("a withdrawn call gave %v", err)
	}
}

func TestAnIdleClusterWritesNothing(t *testing.T) {
	r := newRig(t, 3, nil)
	leader, followers := r.roles()
	r.put(leader, "a")
	applied := leader.Applied()
	term := leader.Stats().Term
	for range 10 {
		<-followers[0].reports.updated.Next()
	}
	if _, last := leader.store.Span(); last != applied && leader.Stats().Term == term {
		t.Fatalf("the log grew from %d to %d", applied, last)
	}
}

func TestAProposerIsBoundedAndDropsCallersThatHaveLeft(t *testing.T) {
	var q proposer
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	propose := func(ctx context.Context, size int) (*proposal, error) {
		p := &proposal{ctx: ctx, kind: KindQueue, commands: [][]byte{make([]byte, size)}, done: make(chan struct{}, 1)}
		return p, q.add(p)
	}
	left, _ := propose(gone, maxPendingBytes-maxEntryBytes)
	stays, _ := propose(t.Context(), maxEntryBytes)
	if _, err := propose(t.Context(), 1); !errors.Is(err, ErrOverloaded) {
		t.Fatalf("past the bound: %v", err)
	}
	if taken := q.take(); len(taken) != 1 || taken[0] != stays || !errors.Is(left.err, context.Canceled) ||
		q.pendingBytes() != 0 {
		t.Fatalf("took %d; the caller that left got %v", len(taken), left.err)
	}
}

// The test plays the leader, to give a follower a tail of stale entries that
// reaches past the snapshot that then replaces it.
func TestAFollowerGoesOnAfterASnapshotWithinItsStaleTail(t *testing.T) {
	for _, staleEntries := range []uint64{0, 1, 2, 5} {
		t.Run(fmt.Sprint(staleEntries), func(t *testing.T) {
			r := newRig(t, 3, nil)
			leader, followers := r.roles()
			follower := followers[0]
			r.expectEqual(leader, 3, 0)
			r.stop(followers[1])
			must(t, leader.raft.Load().Shutdown().Error())
			_, base := follower.store.Span()
			_, baseTerm := follower.store.lastEntry()
			stale := baseTerm + 10
			fresh := baseTerm + 20
			newer := baseTerm + 30
			id := hashicorp.ServerID(follower.id)
			address := hashicorp.ServerAddress("")
			appendAfter := func(index, indexTerm, term, count uint64) {
				t.Helper()
				m := &rpc.Message{Kind: rpc.KindAppend, Term: term, Index: index, IndexTerm: indexTerm}
				for i := range count {
					m.Entries = append(m.Entries, &hashicorp.Log{Index: index + 1 + i, Term: term, Type: hashicorp.LogNoop})
				}
				if answer, err := leader.transport.call(id, address, m, false); err != nil || !answer.OK {
					t.Fatalf("an append after entry %d: %+v, %v", index, answer, err)
				}
			}
			appendAfter(base, baseTerm, stale, staleEntries)

			at := log.Position{Index: base + 2, Term: fresh}
			leader.folder.State.Update(func(tx *log.Tx) { tx.Advance(at) })
			state := leader.folder.State.Snapshot()
			defer state.Close()
			offer := &hashicorp.InstallSnapshotRequest{Term: fresh, LastLogIndex: at.Index, LastLogTerm: at.Term}
			if answer, err := leader.transport.sendSnapshot(t.Context(), follower.id, address, offer, state); err != nil ||
				!answer.OK {
				t.Fatalf("the snapshot: %+v, %v", answer, err)
			}
			appendAfter(at.Index, at.Term, fresh, 1)
			appendAfter(at.Index, at.Term, newer, 1)
			if index, term := follower.store.lastEntry(); index != at.Index+1 || term != newer {
				t.Fatalf("the log ends at entry %d of term %d", index, term)
			}
		})
	}
}
