package queue

import (
	"github.com/busq/busq/log"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

// An applier joins the state machine to the log.
type applier struct {
	node    *raft.Node
	machine *state.Machine
}

func (a applier) Open(stored log.Reader) error {
	a.machine.SetFormat(a.node.Format())
	return a.machine.Open(stored)
}

func (a applier) Apply(tx *log.Tx, entry raft.Entry, command []byte) (any, error) {
	a.machine.SetFormat(entry.Format)
	return a.machine.Apply(tx, entry.Time, command, entry.Local)
}

func (a applier) Flush(tx *log.Tx) { a.machine.Flush(tx) }

func (a applier) Committed() { a.machine.SetFormat(a.node.Format()) }
