package raft

import (
	"cmp"
	"slices"

	"github.com/busq/busq/raft/internal/health"
)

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
		readiness.Ready = readiness.Ready && ok
		if ok {
			detail = ""
		}
		readiness.Checks = append(readiness.Checks, Check{Name: name, OK: ok, Detail: detail})
	}
	leader := n.leader.Load()
	check("formed", n.formed(),
		"a new cluster forms once every node in --peers is running; an emptied node waits for a majority of the others")
	check("leader", leader != nil && n.reports.serving(leader.name),
		"no leader is known; a majority of the members must be running and connected")
	if n.inFirstFormat() {
		check("format", false, firstFormatAdvice)
	}
	check("voter", n.members().Votes(n.id) && n.fsm.config.Load().Servers.Votes(n.id),
		"this node has no vote: it is still joining, or has not been added, or was removed")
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
	told := leader.NotMember
	if !heard { // the leader may have joined since this node left
		told = slices.ContainsFunc(n.reports.all(), func(r health.Report) bool { return r.NotMember && r.Applied >= n.Applied() })
	}
	// A node that is joining also lacks itself while it replays the log, but it has a leader.
	unlisted := n.leader.Load() == nil && len(n.members().Named(n.config.Name)) == 0
	// After a crash the state may be from before the cluster formed, and no leader will have the log replayed.
	return n.fsm.config.Load().Formed && (told || unlisted) || told && n.members().Votes(n.id)
}
