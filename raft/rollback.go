package raft

import "fmt"

// A knownProgress is how far one node's log was seen to reach. A folder that was put
// back from a copy cannot show that it has gone back in time, but its peers can.
type knownProgress struct {
	id    nodeID
	index uint64
}

// noteIndex notes that a node holds the committed log up to an index.
func (g *reporter) noteIndex(id nodeID, index uint64) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if known := g.known[id.name()]; known.id != id || known.index < index {
		g.known[id.name()] = knownProgress{id, index}
	}
}

func (g *reporter) knownIndex(id nodeID) uint64 {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if known := g.known[id.name()]; known.id == id {
		return known.index
	}
	return 0
}

// spareDiskBytes must be free, beyond twice the minimum, for the log to be kept for members that lag.
const spareDiskBytes = 256 << 20

// indexesToRetain returns how far the other members are known to have got, unless the disk has no room to wait for them.
func (g *reporter) indexesToRetain(members servers, own *report) (indexes []uint64) {
	if own.diskFree < 2*g.node.config.MinFreeDisk+spareDiskBytes {
		return nil
	}
	for _, server := range members {
		if index := g.knownIndex(nodeID(server.ID)); index > 0 {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// checkRollback ends this node if a report shows that its folder has gone back in time.
func (g *reporter) checkRollback(other *report) {
	n := g.node
	if other.receiver == n.id && n.failIfRolledBack(other.knownIndex, other.id.name()) {
		return
	}
	if members := n.members(); other.formed && n.servingTerm.Load() != 0 && len(members) == 1 && members.votes(n.id) && !n.fsm.config.Load().formed {
		n.folder.Condemn(fmt.Sprintf("this folder is from before its cluster grew to include %s", other.id.name()))
	}
}

// failIfRolledBack ends this node if it lacks an entry that a witness saw it hold.
func (n *Node) failIfRolledBack(known uint64, observer string) bool {
	_, last := n.store.Span()
	lastIndex := max(last, n.folder.State.Position().Index)
	if known > lastIndex {
		n.folder.Condemn(fmt.Sprintf("the log ends at entry %d, but %s saw this node hold entry %d", lastIndex, observer, known))
	}
	return known > lastIndex
}
