package raft

import (
	"time"

	hashicorp "github.com/hashicorp/raft"
)

// reportInterval is how often a node looks itself over and tells the others.
const reportInterval = 200 * time.Millisecond

type leaderInfo struct{ name, url string }

// alert has the supervisor look again now.
func (n *Node) alert() { nudge(n.attention) }

// supervise brings all that follows from the node's role into line with it. It
// works from how things stand, not from events, so a missed one costs only time.
// It never waits for the disk, except to found a cluster.
func (n *Node) supervise() {
	ticks := time.NewTicker(reportInterval)
	defer ticks.Stop()
	var current *term
	stall, upgradeWaiting := "", false
	for {
		if now := n.stall(); now != stall {
			if stall = now; stall != "" {
				n.config.Logger.Error(stall+"; if this node leads, it gives way", "for", stallLimit)
			} else {
				n.config.Logger.Info("this node is no longer stalled")
			}
		}
		if !upgradeWaiting && n.upgradeWaiting() {
			upgradeWaiting = true
			n.config.Logger.Info("an upgrade is waiting: every member knows a newer format; run `busq cluster upgrade` to put it in force",
				"format", n.Format(), "max_format", n.config.MaxFormat)
		}
		n.foundIfDue()
		current = n.followRole(current)
		n.gossip.round()
		n.noteLeader()
		select {
		case <-ticks.C:
		case <-n.attention:
		case <-n.ctx.Done():
			if current != nil {
				current.end(ErrNotLeader)
			}
			return
		}
	}
}

// mute reports whether the node should let the others elect a leader without it.
func (n *Node) mute() bool { return n.failed.Load() || n.stalled() && n.members().voters() > 1 }

func (n *Node) followRole(latest *term) *term {
	r := n.raft.Load()
	if r == nil {
		return nil
	}
	number := r.CurrentTerm()
	leads := r.State() == hashicorp.Leader && !n.mute() && !n.leaving.Load()
	if latest != nil && (!leads || latest.number != number) {
		latest.end(ErrNotLeader)
	}
	if leads && (latest == nil || latest.ctx.Err() != nil) {
		return n.beginTerm(r, number, latest)
	}
	return latest
}

func (n *Node) noteLeader() {
	var now leaderInfo
	if r := n.raft.Load(); n.mute() {
		now.name = n.gossip.claimant() // the library is stuck, and knows no better
	} else if r != nil {
		_, id := r.LeaderWithID()
		now.name = nodeID(id).name()
	}
	now.url = n.gossip.urlOf(now.name)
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
		if n.leader.Store(&now); now.name != before.name {
			n.leaderChanges.Add(1)
			n.config.Logger.Info("the cluster has a leader", "leader", now.name)
		}
	}
	n.changed.flash()
}

// LeaderURL is empty while no leader is known.
func (n *Node) LeaderURL() string {
	if leader := n.leader.Load(); leader != nil {
		return leader.url
	}
	return ""
}
