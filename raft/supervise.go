package raft

import (
	"time"

	hashicorp "github.com/hashicorp/raft"

	"github.com/busq/busq/raft/internal/health"
	"github.com/busq/busq/raft/internal/membership"
	"github.com/busq/busq/raft/internal/wake"
)

// reportInterval is how often a node sends its health report to the others.
const reportInterval = 200 * time.Millisecond

type leaderInfo struct{ name, url string }

// wakeSupervisor has the supervisor look again now.
func (n *Node) wakeSupervisor() { wake.Notify(n.supervisorWake) }

// supervise begins and ends this node's terms as its Raft role changes, and sends its reports. It looks at the
// present state and not at events, so a missed wake-up only delays it.
// It never waits for the disk, except to found a cluster.
func (n *Node) supervise() {
	ticks := time.NewTicker(reportInterval)
	defer ticks.Stop()
	var current *term
	var stall string
	for {
		if now := n.stall(); now != stall {
			stall = now
			n.logStall(stall)
		}
		n.bootstrapIfDue()
		current = n.reconcileTerm(current)
		n.reports.publish()
		n.updateLeader()
		select {
		case <-ticks.C:
		case <-n.supervisorWake:
		case <-n.ctx.Done():
			if current != nil {
				current.end(ErrNotLeader)
			}
			return
		}
	}
}

func (n *Node) logStall(stall string) {
	if stall == "" {
		n.config.Logger.Info("this node is no longer stalled")
	} else {
		n.config.Logger.Error(stall+"; if this node leads, it steps down", "for", health.StallLimit)
	}
}

// mustStepDown reports whether the node should let the others elect a leader without it.
func (n *Node) mustStepDown() bool { return n.failed.Load() || n.stalled() && n.members().Voters() > 1 }

func (n *Node) reconcileTerm(latest *term) *term {
	r := n.raft.Load()
	if r == nil {
		return nil
	}
	number := r.CurrentTerm()
	leads := r.State() == hashicorp.Leader && !n.mustStepDown() && !n.leaving.Load()
	if latest != nil && (!leads || latest.number != number) {
		latest.end(ErrNotLeader)
	}
	if leads && (latest == nil || latest.ctx.Err() != nil) {
		return n.beginTerm(r, number, latest)
	}
	return latest
}

func (n *Node) updateLeader() {
	var now leaderInfo
	if r := n.raft.Load(); n.mustStepDown() {
		now.name = n.reports.reportedLeader() // the library is stuck, and knows no better
	} else if r != nil {
		_, id := r.LeaderWithID()
		now.name = membership.ID(id).Name()
	}
	now.url = n.reports.urlOf(now.name)
	var before leaderInfo
	if known := n.leader.Load(); known != nil {
		before = *known
	}
	switch {
	case now == before:
		return
	case now.name == "":
		n.leader.Store(nil)
		n.config.Logger.Warn("there is no leader")
	default:
		n.leader.Store(&now)
		if now.name != before.name {
			n.leaderChanges.Add(1)
			n.config.Logger.Info("the cluster has a leader", "leader", now.name)
		}
	}
	n.changed.Broadcast()
}

// LeaderURL is empty while no leader is known.
func (n *Node) LeaderURL() string {
	if leader := n.leader.Load(); leader != nil {
		return leader.url
	}
	return ""
}

// stall says what has held this node up for longer than health.StallLimit, or is empty.
func (n *Node) stall() string {
	switch {
	case n.store.appending.Stalled() || n.store.syncing.Stalled():
		return stalledOnDisk
	case n.fsm.applying.Stalled():
		return stalledOnApply
	default:
		return ""
	}
}

func (n *Node) stalled() bool { return n.stall() != "" }

// What a node can be stalled by.
const (
	stalledOnDisk  = "the disk is not answering"
	stalledOnApply = "applying the log is taking too long, though the log's disk answers"
)
