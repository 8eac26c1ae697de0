package raft

import (
	"fmt"

	"github.com/busq/busq/raft/internal/health"
	"github.com/busq/busq/raft/internal/membership"
)

// A knownProgress is how far one node's log was seen to reach. A folder that was put
// back from a copy cannot show that it has gone back in time, but its peers can.
type knownProgress struct {
	id    membership.ID
	index uint64
}

// noteIndex notes that a node holds the committed log up to an index.
func (g *reporter) noteIndex(id membership.ID, index uint64) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if known := g.known[id.Name()]; known.id != id || known.index < index {
		g.known[id.Name()] = knownProgress{id, index}
	}
}

func (g *reporter) knownIndex(id membership.ID) uint64 {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if known := g.known[id.Name()]; known.id == id {
		return known.index
	}
	return 0
}

// spareDiskBytes must be free, beyond twice the minimum, for the log to be kept for members that lag.
const spareDiskBytes = 256 << 20

// indexesToRetain returns how far the other members are known to have got, unless the disk has no room to wait for them.
func (g *reporter) indexesToRetain(members membership.Servers, own *health.Report) (indexes []uint64) {
	if own.DiskFree < 2*g.node.config.MinFreeDisk+spareDiskBytes {
		return nil
	}
	for _, server := range members {
		if index := g.knownIndex(membership.ID(server.ID)); index > 0 {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// checkRollback ends this node if a report shows that its folder has gone back in time.
func (g *reporter) checkRollback(other *health.Report) {
	n := g.node
	if other.Receiver == n.id && n.failIfRolledBack(other.KnownIndex, other.ID.Name()) {
		return
	}
	members := n.members()
	leadsAlone := n.servingTerm.Load() != 0 && len(members) == 1 && members.Votes(n.id)
	if leadsAlone && other.Formed && !n.fsm.config.Load().Formed {
		n.folder.MarkDamaged(fmt.Sprintf("this folder is from before its cluster grew to include %s", other.ID.Name()))
	}
}

// failIfRolledBack ends this node if it lacks an entry that another node saw it hold.
func (n *Node) failIfRolledBack(known uint64, observer string) bool {
	_, last := n.store.Span()
	lastIndex := max(last, n.folder.State.Position().Index)
	if known > lastIndex {
		n.folder.MarkDamaged(fmt.Sprintf("the log ends at entry %d, but %s saw this node hold entry %d", lastIndex, observer, known))
	}
	return known > lastIndex
}
