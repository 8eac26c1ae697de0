package raft

import "github.com/busq/busq/log"

// A Kind says which machine a command is for.
type Kind byte

// The numbers are stored in the log.
const (
	KindQueue Kind = iota + 1
	KindAuth
	kindVerify
	kindCluster
	kindCount
)

// An Entry is what a machine may know of the log entry that holds a command.
type Entry struct {
	Index uint64
	// Time is cluster time in Unix milliseconds. It never runs backward.
	Time int64
	// Format is the format in force, and Skew is what Node.Skew would say.
	Format int
	Skew   int64
	// Local is set if this process proposed the command in this term, so that a
	// caller wants its result and effects. It must not change what is stored.
	Local bool
}

// A Machine turns commands into state. One goroutine calls it at a time.
type Machine interface {
	// Open runs at the start and after a snapshot has replaced the state.
	Open(state log.Reader) error
	// Apply must not change command. An error ends the node.
	Apply(tx *log.Tx, entry Entry, command []byte) (any, error)
	// Flush runs before each batch of entries is committed to the state.
	Flush(tx *log.Tx)
	// Committed runs once the batch can be read, before proposers are answered.
	Committed()
}
