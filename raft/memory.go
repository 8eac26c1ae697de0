package raft

import "fmt"

// A holding is how far one node's log was seen to reach. A folder that was put
// back from a copy cannot show that it has gone back in time, but its peers can.
type holding struct {
	id    nodeID
	index uint64
}

// remember notes that a node holds the committed log up to an index.
func (g *gossip) remember(id nodeID, index uint64) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if held := g.held[id.name()]; held.id != id || held.index < index {
		g.held[id.name()] = holding{id, index}
	}
}

func (g *gossip) heldBy(id nodeID) uint64 {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if held := g.held[id.name()]; held.id == id {
		return held.index
	}
	return 0
}

// spareDiskBytes must be free, beyond twice the minimum, for the log to be kept for members that lag.
const spareDiskBytes = 256 << 20

// progressOf returns how far the other members are known to have got, unless the disk has no room to wait for them.
func (g *gossip) progressOf(members servers, own *report) (indexes []uint64) {
	if own.diskFree < 2*g.node.config.MinFreeDisk+spareDiskBytes {
		return nil
	}
	for _, server := range members {
		if index := g.heldBy(nodeID(server.ID)); index > 0 {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// checkMemory ends this node if a report shows that its folder has gone back in time.
func (g *gossip) checkMemory(other *report) {
	n := g.node
	if other.remembered == n.id && n.condemnIfBehind(other.rememberedAt, other.id.name()) {
		return
	}
	if members := n.members(); other.formed && n.upToDate.Load() != 0 && len(members) == 1 && members.votes(n.id) && !n.fsm.roster.Load().formed {
		n.folder.Condemn(fmt.Sprintf("this folder is from before its cluster grew to include %s", other.id.name()))
	}
}

// condemnIfBehind ends this node if it lacks an entry that a witness saw it hold.
func (n *Node) condemnIfBehind(held uint64, witness string) bool {
	_, last := n.store.Span()
	reach := max(last, n.folder.State.Position().Index)
	if held > reach {
		n.folder.Condemn(fmt.Sprintf("the log ends at entry %d, but %s saw this node hold entry %d", reach, witness, held))
	}
	return held > reach
}
