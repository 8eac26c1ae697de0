package raft

import (
	"slices"

	hashicorp "github.com/hashicorp/raft"

	"github.com/busq/busq/raft/internal/health"
	"github.com/busq/busq/raft/internal/membership"
)

// Raft finds a dead leader by waiting for its heartbeats. Often the node knows
// sooner: the leader's port refuses connections, or the node has only just started.
// It then reports itself leaderless, and once a majority does, the one among them with
// the best log starts an election at once. Asking for a majority keeps one node's bad link from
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
		if _, leader := r.LeaderWithID(); leader == "" || membership.ID(leader).Name() == name {
			g.markLeaderless(term)
		}
	}
}

func (g *reporter) isLeaderless(r *hashicorp.Raft) bool {
	_, leader := r.LeaderWithID()
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if _, alive := g.reports[membership.ID(leader).Name()]; alive {
		g.leaderlessIn = 0
	}
	return g.leaderlessIn == r.CurrentTerm()+1
}

func (g *reporter) campaignIfDue(members membership.Servers) {
	leaderless := slices.DeleteFunc(g.voters(members), func(r health.Report) bool { return !r.Leaderless || r.Leaving })
	if len(leaderless) < members.Quorum() {
		return
	}
	best := &leaderless[0]
	for i := range leaderless {
		if leaderless[i].Ahead(best) {
			best = &leaderless[i]
		}
	}
	// A node that has just started has not heard of the leader that the others may have.
	if best.ID != g.node.id || slices.ContainsFunc(g.all(), func(r health.Report) bool { return r.Leading }) {
		return
	}
	g.mutex.Lock()
	first := g.campaignedIn != best.Term+1
	g.campaignedIn = best.Term + 1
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
		r, heard := g.latest(membership.ID(server.ID).Name())
		if heard && r.ID == membership.ID(server.ID) && r.ID != g.node.id && members.Votes(r.ID) && !r.Leaving && r.Applied >= applied {
			successor, found = server, true
			applied = r.Applied
		}
	}
	return successor, found
}
