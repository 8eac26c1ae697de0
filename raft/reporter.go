package raft

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	hashicorp "github.com/hashicorp/raft"

	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/raft/internal/health"
	"github.com/busq/busq/raft/internal/membership"
	"github.com/busq/busq/raft/internal/wake"
	"github.com/busq/busq/raft/peer"
)

// reporter is what this node knows of the others outside the log: who is there,
// what time it is, whose disk is full. None of it is needed for safety.
type reporter struct {
	node     *Node
	mesh     *peer.Mesh
	updated  wake.Signal
	diskFull atomic.Bool // anywhere in the cluster
	// leaderSkew is the skew that a leader last reported.
	leaderSkew atomic.Int64

	mutex   sync.Mutex
	reports map[string]health.Report // by name, of this node and those linked to it
	// known is how much of the committed log each node is known to have had.
	known   map[string]knownProgress
	urls    map[string]string // as last heard, for members that are down
	catchUp health.CatchUp
	// leaderlessIn is the last term that this node knew to have no leader, and campaignedIn the last in which it
	// started an early election. Each is stored plus one, so that zero means never.
	leaderlessIn, campaignedIn uint64
}

func newReporter(n *Node) *reporter {
	g := &reporter{
		node: n, mesh: n.endpoint.Mesh(peer.Control),
		reports: map[string]health.Report{}, known: map[string]knownProgress{}, urls: map[string]string{},
	}
	g.mesh.Attach(g.up, g.down, g.receive, n.serveControl)
	g.mesh.OnGone(g.peerGone)
	return g
}

func (g *reporter) up(name string) {
	g.node.config.Logger.Info("a peer is reachable", "peer", name)
	g.node.wakeSupervisor()
}

func (g *reporter) down(name string) {
	g.mutex.Lock()
	delete(g.reports, name)
	g.mutex.Unlock()
	if g.node.ctx.Err() == nil {
		g.node.config.Logger.Warn("a peer is unreachable", "peer", name)
	}
	g.node.wakeSupervisor()
}

// publish sends this node's report to the others, and acts on their latest reports.
func (g *reporter) publish() {
	n := g.node
	targets := n.targets()
	for _, channel := range [...]peer.Channel{peer.Control, peer.Calls, peer.Bus} {
		n.endpoint.Mesh(channel).SetMembers(targets)
	}
	own, members := g.ownReport(), n.members()
	g.mutex.Lock()
	g.reports[n.config.Name], g.urls[n.config.Name] = own, own.URL
	full := false
	for _, other := range g.reports {
		full = full || other.DiskFull && members.Has(other.ID)
	}
	for _, name := range g.mesh.Linked() {
		own.Receiver, own.KnownIndex = g.known[name].id, g.known[name].index
		own.NotMember = own.CaughtUp && own.Formed && len(members.Named(name)) == 0
		g.mesh.Send(name, pack.Encode(&own))
	}
	g.mutex.Unlock()
	if g.diskFull.Swap(full) != full {
		n.config.Logger.Warn("a member's disk has crossed --min-free-disk; pushes are refused while it is full", "full", full)
	}
	if own.Leading {
		n.steerClock()
	}
	n.clock.Watch(n.wallClocks())
	n.store.Retain(g.indexesToRetain(members, &own))
	g.campaignIfDue(members)
	g.updated.Broadcast()
}

func (g *reporter) ownReport() health.Report {
	n := g.node
	id := n.folder.Identity()
	own := health.Report{
		ID: n.id, URL: n.config.URL, Version: n.config.Version, Format: uint64(n.config.MaxFormat), StartedAt: n.startedAt.UnixMilli(),
		HasCluster: id.Cluster != "" || id.Rebuilt, Formed: n.fsm.config.Load().Formed,
		Applied: n.Applied(), CaughtUp: g.caughtUp(), Leaving: n.leaving.Load() || n.mustStepDown(),
		Wall: n.config.Clock().UnixMilli(), ReceivedAt: health.Monotonic(),
	}
	if now, anchored := n.clock.Now(); anchored {
		own.Time = now
	}
	if n.Format() >= 3 { // earlier releases cannot read a report that has it
		own.Skew = n.Skew()
	}
	var err error
	own.DiskUsed, own.DiskFree, err = n.folder.Space()
	// A node that is receiving a snapshot makes room for itself, and must not stop the cluster's pushes meanwhile.
	own.DiskFull = err == nil && own.DiskFree < n.config.MinFreeDisk && !n.transport.receiver.receiving.Load()
	if r := n.raft.Load(); r != nil {
		own.Term = r.CurrentTerm()
		own.Leading = r.State() == hashicorp.Leader && !own.Leaving
		own.Serving = own.Leading && n.servingTerm.Load() == own.Term
		own.Leaderless = g.isLeaderless(r)
		if own.Leaderless {
			own.LastIndex, own.LastTerm = n.store.lastEntry()
		}
	}
	return own
}

func (g *reporter) receive(name string, frame []byte) {
	n := g.node
	var other health.Report
	if err := pack.Decode(frame, &other); err != nil || other.ID.Name() != name {
		n.config.Logger.Warn("a peer's report is unreadable", "peer", name, "error", err)
		return
	}
	other.ReceivedAt = health.Monotonic()
	g.checkRollback(&other)
	r := n.raft.Load()
	current := other.Leading && (r == nil || other.Term >= r.CurrentTerm())
	if other.Time != 0 {
		n.clock.Follow(other.Time, current)
	}

	g.mutex.Lock()
	before, known := g.reports[name]
	g.reports[name], g.urls[name] = other, other.URL
	wasCaughtUp := g.catchUp.CaughtUp(n.Applied())
	if current && other.Serving {
		g.catchUp.SetTarget(n.Applied(), other.Applied)
		g.leaderSkew.Store(max(g.leaderSkew.Load(), other.Skew))
	}
	changed := !known || other.Leaderless != before.Leaderless || other.Leading != before.Leading ||
		other.HasCluster != before.HasCluster || other.DiskFull != before.DiskFull ||
		wasCaughtUp != g.catchUp.CaughtUp(n.Applied())
	g.mutex.Unlock()
	g.noteIndex(other.ID, other.Applied)
	g.updated.Broadcast()
	if changed {
		n.wakeSupervisor()
	}
}

func (g *reporter) caughtUp() bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return g.node.Leading() || g.catchUp.CaughtUp(g.node.Applied())
}

// latest returns what a node last said, if it can be reached.
func (g *reporter) latest(name string) (health.Report, bool) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	latest, heard := g.reports[name]
	return latest, heard
}

func (g *reporter) urlOf(name string) string {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return g.urls[name]
}

// serving reports whether a leader can be reached and is up to date.
func (g *reporter) serving(name string) bool {
	latest, _ := g.latest(name)
	return latest.Serving
}

func (g *reporter) all() []health.Report {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return slices.Collect(maps.Values(g.reports))
}

// voters returns the reports of those among members that vote and can be reached.
func (g *reporter) voters(members membership.Servers) []health.Report {
	return slices.DeleteFunc(g.all(), func(r health.Report) bool { return !members.Votes(r.ID) })
}

// reportedLeader names the node that says it leads the latest term.
func (g *reporter) reportedLeader() (name string) {
	var term uint64
	for _, r := range g.all() {
		if r.Leading && r.Term > term {
			name, term = r.ID.Name(), r.Term
		}
	}
	return name
}
