package raft

import (
	"context"
	"slices"
	"time"

	"github.com/busq/busq/raft/internal/membership"
)

// statusTimeout is how long a member gets to add to the cluster's status.
const statusTimeout = 300 * time.Millisecond

// Status is the cluster as one node sees it.
type Status struct {
	// ID is the cluster's id. Leader is empty while no leader is known. Node names the node that answered.
	ID, Leader, Node string
	Time             int64
	// Format is the format in force.
	Format  int
	Members []Member
}

// A Member is one node. The fields after Reachable are known only while it can be reached.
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

func (n *Node) memberNames() (names []string) {
	for _, target := range n.targets() {
		names = append(names, target.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Status describes the cluster and each member. It works without a leader.
func (n *Node) Status(ctx context.Context) Status {
	status := n.LocalStatus()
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

// LocalStatus is Status without the members' Extra, so it calls no other node.
func (n *Node) LocalStatus() Status {
	status := Status{ID: n.ClusterID(), Node: n.config.Name, Time: n.Now(), Format: n.Format()}
	if leader := n.leader.Load(); leader != nil {
		status.Leader = leader.name
	}
	members := n.members()
	names := n.memberNames()
	var maxApplied uint64
	for _, name := range names {
		seed, _ := n.config.seed(name)
		member := Member{Name: name, Address: seed.Address, Role: "learner"}
		r, heard := n.reports.latest(name)
		for _, server := range members.Named(name) {
			id := membership.ID(server.ID)
			member.Address = n.dialAddress(id, server.Address)
			if members.Votes(id) && (!heard || r.ID == id) {
				member.Role = "follower"
			}
		}
		if name == status.Leader {
			member.Role = "leader"
		}
		member.Reachable = heard
		member.URL = n.reports.urlOf(name)
		member.Version = r.Version
		member.StartedAt = r.StartedAt
		member.Applied = r.Applied
		member.DiskUsed = r.DiskUsed
		member.DiskFree = r.DiskFree
		member.DiskFull = r.DiskFull
		member.MaxFormat = int(r.Format)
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

// DiskFull reports whether any member that can be reached is short of space.
func (n *Node) DiskFull() bool { return n.reports.diskFull.Load() }
