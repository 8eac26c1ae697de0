package raft

import (
	"slices"

	hashicorp "github.com/hashicorp/raft"
)

// Raft finds a dead leader by waiting for its heartbeats. Often the node knows
// sooner: the leader's port refuses connections, or the node has only just started.
// It then reports itself orphaned, and once a majority does, the one among them with
// the best log stands at once. Asking for a majority keeps one node's bad link from
// unseating a leader, and naming one candidate avoids a split vote. If it fails, the
// timeouts are still running.

// markLeaderless notes that a term has no leader to wait for.
func (g *reporter) markLeaderless(term uint64) {
	g.mutex.Lock()
	g.leaderlessIn = term + 1
	g.mutex.Unlock()
	g.node.wakeSupervisor()
}

func (g *reporter) peerGone(name string) {
	if r := g.node.raft.Load(); r != nil {
		term := r.CurrentTerm()
		if _, leader := r.LeaderWithID(); leader == "" || nodeID(leader).name() == name {
			g.markLeaderless(term)
		}
	}
}

func (g *reporter) isLeaderless(r *hashicorp.Raft) bool {
	_, leader := r.LeaderWithID()
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if _, alive := g.reports[nodeID(leader).name()]; alive {
		g.leaderlessIn = 0
	}
	return g.leaderlessIn == r.CurrentTerm()+1
}

func (g *reporter) campaignIfDue(members servers) {
	leaderless := slices.DeleteFunc(g.voters(members), func(r report) bool { return !r.leaderless || r.leaving })
	if len(leaderless) < members.quorum() {
		return
	}
	best := &leaderless[0]
	for i := range leaderless {
		if leaderless[i].ahead(best) {
			best = &leaderless[i]
		}
	}
	// A node that has just started has not heard of the leader that the others may have.
	if best.id != g.node.id || slices.ContainsFunc(g.all(), func(r report) bool { return r.leading }) {
		return
	}
	g.mutex.Lock()
	first := g.campaignedIn != best.term+1
	g.campaignedIn = best.term + 1
	g.mutex.Unlock()
	if first {
		g.node.running.Go(g.node.transport.campaign)
	}
}

// successor picks the voter that is best placed to take over from this node.
func (g *reporter) successor() (successor hashicorp.Server, found bool) {
	members := g.node.members()
	var applied uint64
	for _, server := range members {
		r, heard := g.latest(nodeID(server.ID).name())
		if heard && r.id == nodeID(server.ID) && r.id != g.node.id && members.votes(r.id) && !r.leaving && r.applied >= applied {
			successor, applied, found = server, r.applied, true
		}
	}
	return successor, found
}
