package raft

import (
	"time"
)

// Stats are this node's figures, for metrics.
type Stats struct {
	Leading, HasLeader, DiskFull      bool
	Term, Applied, Lag, LeaderChanges uint64
	DiskUsed, DiskFree                uint64
	// PendingBytes is what waits for a place in the log.
	PendingBytes       int64
	Members, Reachable int
	// OwnDiskFull is about this node's disk, where DiskFull is about any member's.
	OwnDiskFull bool
	// Format is the format in force, and MaxFormat is the newest format that this node knows.
	Format, MaxFormat int
	// ClockOffset is how far this node's wall clock is ahead of the time that the cluster shows.
	ClockOffset time.Duration
}

// StartedAt is when this node started, by its wall clock.
func (n *Node) StartedAt() time.Time { return n.startedAt }

// LastLogged returns the index of the last entry in this node's log, which may not be committed.
func (n *Node) LastLogged() uint64 {
	_, last := n.store.Span()
	return last
}

// Stats returns this node's figures, without asking any other node.
func (n *Node) Stats() Stats {
	status := n.LocalStatus()
	stats := Stats{
		Leading: n.Leading(), HasLeader: status.Leader != "", DiskFull: n.DiskFull(), Members: len(status.Members),
		Term: n.store.Vote().Term, Applied: n.Applied(), LeaderChanges: n.leaderChanges.Load(),
		Format: status.Format, MaxFormat: n.config.MaxFormat, ClockOffset: n.clockOffset(),
	}
	if t := n.term.Load(); t != nil {
		stats.PendingBytes = t.proposer.pendingBytes()
	}
	for _, member := range status.Members {
		if member.Reachable {
			stats.Reachable++
		}
		if member.Name == status.Node {
			stats.Lag = member.Lag
			stats.DiskUsed = member.DiskUsed
			stats.DiskFree = member.DiskFree
			stats.OwnDiskFull = member.DiskFull
		}
	}
	return stats
}
