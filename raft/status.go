package raft

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/busq/busq/log/pack"
)

// statusTimeout is how long a member gets to add to the cluster's status.
const statusTimeout = 300 * time.Millisecond

// Status is the cluster as one node sees it.
type Status struct {
	// Leader is empty while none is known, and Node is the one that answered.
	ID, Leader, Node string
	Time             int64
	// Format is the one in force.
	Format  int
	Members []Member
}

// A Member is one node. What follows Reachable is known only while it is.
type Member struct {
	Name, Address string
	// Role is leader, follower or learner.
	Role               string
	Reachable          bool
	URL, Version       string
	StartedAt          int64
	Applied, Lag       uint64
	DiskUsed, DiskFree uint64
	DiskFull           bool
	Extra              []byte
	// MaxFormat is the newest format that its binary knows.
	MaxFormat int
}

// A controlCall asks a node for its digest at an index, or to dial the caller, or else for its Extra.
type controlCall struct {
	digestAt uint64
	callBack bool
}

func (c *controlCall) Fields(codec *pack.Codec) {
	pack.Uint(codec, &c.digestAt)
	if codec.Since(2, c.callBack) {
		pack.Bool(codec, &c.callBack)
	}
}

func (n *Node) serveControl(ctx context.Context, caller string, frame []byte) []byte {
	var call controlCall
	switch {
	case pack.Decode(frame, &call) != nil:
		return nil
	case call.callBack:
		return n.transport.callBack(ctx, caller)
	case call.digestAt != 0:
		return []byte(n.digest(ctx, call.digestAt))
	case n.config.Extra != nil:
		return n.config.Extra()
	default:
		return nil
	}
}

// askAll returns each node's answer, or nil for one that gave none.
func (n *Node) askAll(ctx context.Context, names []string, call *controlCall) [][]byte {
	answers, frame := make([][]byte, len(names)), pack.Encode(call)
	var asking sync.WaitGroup
	for i, name := range names {
		asking.Go(func() {
			if name == n.config.Name {
				answers[i] = n.serveControl(ctx, name, frame)
			} else {
				answers[i], _ = n.reports.mesh.Call(ctx, name, frame)
			}
		})
	}
	asking.Wait()
	return answers
}

func (n *Node) memberNames() (names []string) {
	for _, target := range n.targets() {
		names = append(names, target.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Status needs no leader.
func (n *Node) Status(ctx context.Context) Status {
	status := n.status()
	names := make([]string, len(status.Members))
	for i, member := range status.Members {
		names[i] = member.Name
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	for i, extra := range n.askAll(ctx, names, &controlCall{}) {
		status.Members[i].Extra = extra
	}
	return status
}

func (n *Node) status() Status {
	status := Status{ID: n.ClusterID(), Node: n.config.Name, Time: n.Now(), Format: n.Format()}
	if leader := n.leader.Load(); leader != nil {
		status.Leader = leader.name
	}
	members, names := n.members(), n.memberNames()
	var maxApplied uint64
	for _, name := range names {
		seed, _ := n.config.seed(name)
		member := Member{Name: name, Address: seed.Address, Role: "learner"}
		r, heard := n.reports.latest(name)
		for _, server := range members.named(name) {
			id := nodeID(server.ID)
			if member.Address = n.dialAddress(id, server.Address); members.votes(id) && (!heard || r.id == id) {
				member.Role = "follower"
			}
		}
		if name == status.Leader {
			member.Role = "leader"
		}
		member.Reachable, member.URL, member.Version, member.StartedAt = heard, n.reports.urlOf(name), r.version, r.startedAt
		member.Applied, member.DiskUsed, member.DiskFree, member.DiskFull = r.applied, r.diskUsed, r.diskFree, r.diskFull
		member.MaxFormat = int(r.format)
		maxApplied = max(maxApplied, member.Applied)
		status.Members = append(status.Members, member)
	}
	for i := range status.Members {
		if member := &status.Members[i]; member.Reachable {
			member.Lag = maxApplied - member.Applied
		}
	}
	return status
}

// Readiness says whether a rollout may go on to the next node.
type Readiness struct {
	Ready  bool
	Checks []Check
	// Missing names the members that this node cannot reach.
	Missing []string
}

// A Check is one condition of readiness. Detail says what is wrong.
type Check struct {
	Name   string
	OK     bool
	Detail string
}

// Readiness holds once this node knows a leader, votes and has caught up.
func (n *Node) Readiness() Readiness {
	readiness := Readiness{Ready: true}
	check := func(name string, ok bool, detail string) {
		if readiness.Ready = readiness.Ready && ok; ok {
			detail = ""
		}
		readiness.Checks = append(readiness.Checks, Check{name, ok, detail})
	}
	leader := n.leader.Load()
	check("formed", n.formed(), "a new cluster forms once every node in --peers is running; an emptied node waits for a majority of the others")
	check("leader", leader != nil && n.reports.serving(leader.name), "no leader is known; a majority of the members must be running and connected")
	check("voter", n.members().votes(n.id) && n.fsm.config.Load().servers.votes(n.id), "this node has no vote: it is still joining, or has not been added, or was removed")
	check("caught_up", n.reports.caughtUp(), "this node has yet to apply what the leader has")
	check("disk", !n.stalled() && !n.failed.Load(), cmp.Or(n.stall(), "the disk has failed"))
	for _, name := range n.memberNames() {
		if _, heard := n.reports.latest(name); !heard && name != n.config.Name {
			readiness.Missing = append(readiness.Missing, name)
		}
	}
	return readiness
}

// Removed reports whether this node was a member of its cluster, and no longer is.
func (n *Node) Removed() bool {
	leader, heard := n.reports.latest(n.reports.reportedLeader())
	told := leader.notMember
	if !heard { // the leader may have joined since this node left
		told = slices.ContainsFunc(n.reports.all(), func(r report) bool { return r.notMember && r.applied >= n.Applied() })
	}
	// A node that is joining also lacks itself while it replays the log, but it has a leader.
	unlisted := n.leader.Load() == nil && len(n.members().named(n.config.Name)) == 0
	// After a crash the state may be from before the cluster formed, and no leader will have the log replayed.
	return n.fsm.config.Load().formed && (told || unlisted) || told && n.members().votes(n.id)
}

// DiskFull reports whether any member that can be reached is short of space.
func (n *Node) DiskFull() bool { return n.reports.diskFull.Load() }

// Stats are this node's figures, for metrics.
type Stats struct {
	Leading, HasLeader, DiskFull      bool
	Term, Applied, Lag, LeaderChanges uint64
	DiskUsed, DiskFree                uint64
	// PendingBytes is what waits for a place in the log.
	PendingBytes       int64
	Members, Reachable int
	// OwnDiskFull is about this node's disk, where DiskFull is about any member's.
	OwnDiskFull bool
	// Format is the one in force, and MaxFormat the newest that this node knows.
	Format, MaxFormat int
	// ClockOffset is how far this node's wall clock is ahead of the time that the cluster shows.
	ClockOffset time.Duration
}

// Stats asks no other node.
func (n *Node) Stats() Stats {
	status := n.status()
	stats := Stats{
		Leading: n.Leading(), HasLeader: status.Leader != "", DiskFull: n.DiskFull(), Members: len(status.Members),
		Term: n.store.Vote().Term, Applied: n.Applied(), LeaderChanges: n.leaderChanges.Load(),
		Format: status.Format, MaxFormat: n.config.MaxFormat, ClockOffset: n.clockOffset(),
	}
	if t := n.term.Load(); t != nil {
		stats.PendingBytes = t.proposer.pendingBytes()
	}
	for _, member := range status.Members {
		if member.Reachable {
			stats.Reachable++
		}
		if member.Name == status.Node {
			stats.Lag, stats.DiskUsed, stats.DiskFree, stats.OwnDiskFull = member.Lag, member.DiskUsed, member.DiskFree, member.DiskFull
		}
	}
	return stats
}
