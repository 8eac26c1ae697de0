package raft

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	hashicorp "github.com/hashicorp/raft"

	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/raft/peer"
)

// reporter is what this node knows of the others outside the log: who is there,
// what time it is, whose disk is full. None of it is needed for safety.
type reporter struct {
	node     *Node
	mesh     *peer.Mesh
	updated  signal
	diskFull atomic.Bool // anywhere in the cluster

	mutex   sync.Mutex
	reports map[string]report // by name, of this node and those linked to it
	// known is how much of the committed log each node is known to have had.
	known   map[string]knownProgress
	urls    map[string]string // as last heard, for members that are down
	catchUp catchUp
	// leaderlessIn and campaignedIn are terms plus one, so that zero is none.
	leaderlessIn, campaignedIn uint64
}

func newReporter(n *Node) *reporter {
	g := &reporter{node: n, mesh: n.endpoint.Mesh(peer.Control), reports: map[string]report{}, known: map[string]knownProgress{}, urls: map[string]string{}}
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

// publish looks this node over, tells the others, and acts on what they have said.
func (g *reporter) publish() {
	n := g.node
	targets := n.targets()
	for _, channel := range [...]peer.Channel{peer.Control, peer.Calls, peer.Bus} {
		n.endpoint.Mesh(channel).SetMembers(targets)
	}
	own, members := g.ownReport(), n.members()
	g.mutex.Lock()
	g.reports[n.config.Name], g.urls[n.config.Name] = own, own.url
	full := false
	for _, other := range g.reports {
		full = full || other.diskFull && members.has(other.id)
	}
	for _, name := range g.mesh.Linked() {
		own.receiver, own.knownIndex = g.known[name].id, g.known[name].index
		own.notMember = own.caughtUp && own.formed && g.reports[name].format >= 2 && len(members.named(name)) == 0
		g.mesh.Send(name, pack.Encode(&own))
	}
	g.mutex.Unlock()
	if g.diskFull.Swap(full) != full {
		n.config.Logger.Warn("a member's disk has crossed --min-free-disk; pushes are refused while it is full", "full", full)
	}
	if own.leading {
		n.steerClock()
	}
	n.clock.Watch(n.wallClocks())
	n.store.Retain(g.indexesToRetain(members, &own))
	g.campaignIfDue(members)
	g.updated.broadcast()
}

func (g *reporter) ownReport() report {
	n := g.node
	id := n.folder.Identity()
	own := report{
		id: n.id, url: n.config.URL, version: n.config.Version, format: uint64(n.config.MaxFormat), startedAt: n.startedAt.UnixMilli(),
		hasCluster: id.Cluster != "" || id.Rebuilt, formed: n.fsm.config.Load().formed,
		applied: n.Applied(), caughtUp: g.caughtUp(), leaving: n.leaving.Load() || n.mustStepDown(),
		wall: n.config.Clock().UnixMilli(), receivedAt: monotonic(),
	}
	if now, anchored := n.clock.Now(); anchored {
		own.time = now
	}
	var err error
	own.diskUsed, own.diskFree, err = n.folder.Space()
	// A node that is receiving a snapshot makes room for itself, and must not stop the cluster's pushes meanwhile.
	own.diskFull = err == nil && own.diskFree < n.config.MinFreeDisk && !n.transport.receiver.receiving.Load()
	if r := n.raft.Load(); r != nil {
		own.term = r.CurrentTerm()
		own.leading = r.State() == hashicorp.Leader && !own.leaving
		own.serving = own.leading && n.servingTerm.Load() == own.term
		if own.leaderless = g.isLeaderless(r); own.leaderless {
			own.lastIndex, own.lastTerm = n.store.lastEntry()
		}
	}
	return own
}

func (g *reporter) receive(name string, frame []byte) {
	n := g.node
	var other report
	if err := pack.Decode(frame, &other); err != nil || other.id.name() != name {
		n.config.Logger.Warn("a peer's report is unreadable", "peer", name, "error", err)
		return
	}
	other.receivedAt = monotonic()
	g.checkRollback(&other)
	r := n.raft.Load()
	current := other.leading && (r == nil || other.term >= r.CurrentTerm())
	if other.time != 0 {
		n.clock.Follow(other.time, current)
	}

	g.mutex.Lock()
	before, known := g.reports[name]
	g.reports[name], g.urls[name] = other, other.url
	wasCaughtUp := g.catchUp.caughtUp(n.Applied())
	if current && other.serving {
		g.catchUp.setTarget(n.Applied(), other.applied)
	}
	changed := !known || other.leaderless != before.leaderless || other.leading != before.leading || other.hasCluster != before.hasCluster ||
		other.diskFull != before.diskFull || wasCaughtUp != g.catchUp.caughtUp(n.Applied())
	g.mutex.Unlock()
	g.noteIndex(other.id, other.applied)
	if g.updated.broadcast(); changed {
		n.wakeSupervisor()
	}
}

func (g *reporter) caughtUp() bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return g.node.Leading() || g.catchUp.caughtUp(g.node.Applied())
}

// latest returns what a node last said, if it can be reached.
func (g *reporter) latest(name string) (report, bool) {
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
	return latest.serving
}

func (g *reporter) all() []report {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return slices.Collect(maps.Values(g.reports))
}

// voters returns the reports of those among members that vote and can be reached.
func (g *reporter) voters(members servers) []report {
	return slices.DeleteFunc(g.all(), func(r report) bool { return !members.votes(r.id) })
}

// reportedLeader names the node that says it leads the latest term.
func (g *reporter) reportedLeader() (name string) {
	var term uint64
	for _, r := range g.all() {
		if r.leading && r.term > term {
			name, term = r.id.name(), r.term
		}
	}
	return name
}
