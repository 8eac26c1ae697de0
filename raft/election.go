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

// orphaned notes that a term has no leader to wait for.
func (g *gossip) orphaned(term uint64) {
	g.mutex.Lock()
	g.orphanedIn = term + 1
	g.mutex.Unlock()
	g.node.alert()
}

func (g *gossip) gone(name string) {
	if r := g.node.raft.Load(); r != nil {
		term := r.CurrentTerm()
		if _, leader := r.LeaderWithID(); leader == "" || nodeID(leader).name() == name {
			g.orphaned(term)
		}
	}
}

func (g *gossip) isOrphan(r *hashicorp.Raft) bool {
	_, leader := r.LeaderWithID()
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if _, alive := g.reports[nodeID(leader).name()]; alive {
		g.orphanedIn = 0
	}
	return g.orphanedIn == r.CurrentTerm()+1
}

func (g *gossip) campaignIfDue(members servers) {
	orphans := slices.DeleteFunc(g.voters(members), func(r report) bool { return !r.orphaned || r.leaving })
	if len(orphans) < members.quorum() {
		return
	}
	best := &orphans[0]
	for i := range orphans {
		if orphans[i].ahead(best) {
			best = &orphans[i]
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
func (g *gossip) successor() (successor hashicorp.Server, found bool) {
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
