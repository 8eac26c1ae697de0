package queue

import (
	"github.com/busq/busq/log"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/queue/state/stats"
	"github.com/busq/busq/raft"
)

// An applier joins the state machine to the log.
type applier struct {
	*Service
	// index is that of the entry whose commands are being applied. It is zero between writes.
	index uint64
	// replayThrough is the last entry that was in the log when the node started. The node's last run may have counted
	// such entries already, so they are left out of the queues' figures.
	replayThrough uint64
	// unsent are the effects with retained values or changed messages, of the commands that have not been committed to the state.
	unsent []*state.Effects
}

func (a *applier) Open(stored log.Reader) error {
	a.bus.EndRetained("") // a snapshot has passed over values that nobody counted
	a.waiters.wakeAll()
	a.queueStats.SkipAhead()
	a.machine.SetFormat(a.node.Format())
	return a.machine.Open(stored)
}

func (a *applier) Apply(tx *log.Tx, entry raft.Entry, command []byte) (any, error) {
	a.applying.Store(entry.Index)
	if entry.Index != a.index {
		a.index = entry.Index
		a.machine.BeginEntry(tx)
		a.queueStats.BeginEntry(stats.Clock{Now: entry.Time, Skew: entry.Skew})
		if entry.Index > a.replayThrough {
			a.machine.Stats = a.queueStats
		}
	}
	a.machine.SetFormat(entry.Format)
	result, err := a.machine.Apply(tx, entry.Time, command, entry.Local)
	if err == nil && (len(result.Effects.Values)+len(result.Effects.Changed) > 0 || result.Effects.TreeCancelled) {
		a.unsent = append(a.unsent, new(result.Effects))
	}
	return result, err
}

func (a *applier) Flush(tx *log.Tx) {
	a.index = 0
	a.machine.Flush(tx)
	a.queueStats.Publish()
}

func (a *applier) Committed() {
	a.machine.SetFormat(a.node.Format())
	for _, effects := range a.unsent {
		a.waiters.wake(effects.Project, effects.Changed)
		if effects.TreeCancelled {
			a.waiters.wakeProject(effects.Project)
		}
		for _, values := range effects.Values {
			if !a.values.enqueue(effects.Project, values) {
				a.bus.EndRetained(effects.Project)
				break
			}
		}
	}
	a.unsent = nil
}
