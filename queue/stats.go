package queue

import (
	"context"
	"sync/atomic"

	"github.com/busq/busq/log"
	"github.com/busq/busq/queue/state"
)

// counts are the messages that callers have handled through this node.
type counts struct {
	pushed, taken, locked, deleted, released, kept, replaced atomic.Uint64
	// These are counted only while the node leads.
	copied, skipped, moved, expired, fired, misfired, firedTooLate atomic.Uint64
}

// Stats are one node's figures.
type Stats struct {
	// These count the messages that callers have handled through this node.
	Pushed, Taken, Locked, Deleted, Released, Kept, Replaced uint64
	// While it leads, the node counts the copies that bindings stored or skipped, the messages moved, and the runs
	// of schedules whose push was stored (Fired), was refused (Misfired) or would have expired already (FiredTooLate).
	Copied, Skipped, Moved, Fired, Misfired, FiredTooLate uint64
	// Expired counts the messages that expiry removed while the node led.
	Expired uint64
	// These are the calls and bytes that are admitted now, and the number of calls refused at each of those limits.
	WorkingCalls, WaitingCalls, BodyBytes    int64
	RefusedCalls, RefusedWaits, RefusedBytes uint64
	// AwaitedMessages is the number of messages that watches and calls for a status wait on, and RefusedAwaits the number
	// of calls refused at that limit.
	AwaitedMessages int64
	RefusedAwaits   uint64
	// PendingBytes is the size of the commands that wait at the leader. AnswerBytes is the size of the leader's
	// answers that no node has written to their callers yet.
	PendingBytes, AnswerBytes int64
	// Unannounced counts the pushed messages that subscribers did not hear because too many were waiting.
	Unannounced uint64
}

// Stats returns the node's figures.
func (s *Service) Stats() Stats {
	n := &s.counts
	a := &s.admission
	stats := Stats{
		Pushed:       n.pushed.Load(),
		Taken:        n.taken.Load(),
		Locked:       n.locked.Load(),
		Deleted:      n.deleted.Load(),
		Released:     n.released.Load(),
		Kept:         n.kept.Load(),
		Replaced:     n.replaced.Load(),
		Copied:       n.copied.Load(),
		Skipped:      n.skipped.Load(),
		Moved:        n.moved.Load(),
		Expired:      n.expired.Load(),
		Fired:        n.fired.Load(),
		Misfired:     n.misfired.Load(),
		FiredTooLate: n.firedTooLate.Load(),
		WorkingCalls: a.working.used.Load(),
		WaitingCalls: a.waiting.used.Load(),
		BodyBytes:    int64(a.bodies.Used()),
		RefusedCalls: a.working.refused.Load(),
		RefusedWaits: a.waiting.refused.Load(),
		RefusedBytes: a.refusedBodies.Load(),
		AnswerBytes:  int64(s.answers.used()),
		Unannounced:  s.announcer.dropped.Load(),
	}
	stats.AwaitedMessages = s.waiters.awaited.Load()
	stats.RefusedAwaits = s.waiters.refused.Load()
	stats.PendingBytes, _ = s.dispatcher.Load().Pending()
	return stats
}

// Census counts the messages that this node holds, in all projects, and names
// the deepest queues. It asks no leader, so it may be behind.
func (s *Service) Census(deepest int) (census state.Census) {
	s.scanAllProjects(func(stored log.Reader) { census = s.machine.Census(stored, deepest) })
	return census
}

// scanAllProjects runs one scan for metrics at a time, however many callers scrape them.
func (s *Service) scanAllProjects(scan func(log.Reader)) {
	_ = s.scanTurns.run(context.Background(), "", "", func() { s.node.View(scan) }) // Only a context that ends can fail it.
}

// Waiting counts the takes and locks that this node is serving, as leader.
func (s *Service) Waiting() int {
	_, consumers := s.dispatcher.Load().Pending()
	return int(consumers)
}
