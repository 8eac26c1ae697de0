package raft

import (
	"errors"
	"fmt"
	"runtime"

	hashicorp "github.com/hashicorp/raft"

	"github.com/busq/busq/log"
	"github.com/busq/busq/raft/internal/health"
)

// A logStore implements hashicorp.LogStore on the node's log.
type logStore struct {
	node *Node
	*log.Log
	appending, syncing health.StallMeter
}

func (s *logStore) IsMonotonic() bool { return true }

func (s *logStore) FirstIndex() (uint64, error) {
	first, _ := s.Span()
	return first, nil
}

func (s *logStore) LastIndex() (uint64, error) {
	_, last := s.Span()
	return last, nil
}

func (s *logStore) GetLog(index uint64, into *hashicorp.Log) error {
	entry, err := s.Get(index)
	if errors.Is(err, log.ErrNoEntry) {
		// After a snapshot has emptied the log, the library still believes in any stale tail
		// that reached past it (hashicorp/raft#697). An entry of no term conflicts, which makes it forget.
		if _, last := s.Span(); last == 0 && index > s.node.folder.State.Position().Index {
			*into = hashicorp.Log{Index: index, Type: hashicorp.LogNoop}
			return nil
		}
		return hashicorp.ErrLogNotFound // compared with ==
	}
	if err != nil {
		runtime.Goexit() // the node has failed, and the library would panic
	}
	*into = *libraryEntry(entry)
	return nil
}

func libraryEntry(entry log.Entry) *hashicorp.Log {
	return &hashicorp.Log{
		Index: entry.Index, Term: entry.Term, Type: hashicorp.LogType(entry.Type), Data: entry.Data, Extensions: entry.Note,
	}
}

func (s *logStore) StoreLog(entry *hashicorp.Log) error { return s.StoreLogs([]*hashicorp.Log{entry}) }

// StoreLogs lets a leader's sync run beside its followers' rather than before it.
//
// The library counts the leader's copy as soon as this returns. With other voters,
// though, it cannot commit without an answer from one of them, and the transport
// holds every such answer, in both directions, until the log is synced. A change
// of members is synced here, since it may leave the leader as the only voter.
func (s *logStore) StoreLogs(logs []*hashicorp.Log) error {
	entries := make([]log.Entry, len(logs))
	r := s.node.raft.Load()
	overlap := r != nil && r.State() == hashicorp.Leader && s.node.members().Voters() > 1
	for i, l := range logs {
		entries[i] = log.Entry{Index: l.Index, Term: l.Term, Type: uint8(l.Type), Data: l.Data, Note: l.Extensions}
		overlap = overlap && l.Type == hashicorp.LogCommand
	}
	s.appending.Begin()
	defer s.appending.End()
	if err := s.Append(entries); err != nil || overlap {
		return err
	}
	return s.Sync()
}

// waitSynced returns once all that has been stored is on the disk.
func (s *logStore) waitSynced() error {
	s.syncing.Begin()
	defer s.syncing.End()
	return s.Sync()
}

// DeleteRange only ever drops a tail: the library takes no snapshots of its own,
// so it never compacts.
func (s *logStore) DeleteRange(from, to uint64) error {
	switch _, last := s.Span(); {
	case last == 0:
		return nil
	case to < last:
		return fmt.Errorf("entries %d to %d are not the log's tail", from, to)
	}
	return s.DropFrom(from)
}

// lastEntry returns the last entry that this node holds, in its log or its state.
func (s *logStore) lastEntry() (index, term uint64) {
	applied := s.node.folder.State.Position()
	if _, last := s.Span(); last > applied.Index {
		if entry, err := s.Get(last); err == nil {
			return last, entry.Term
		}
	}
	return applied.Index, applied.Term
}

// contains reports whether this node has a committed entry, and so all before it.
func (s *logStore) contains(index, term uint64) bool {
	entry, err := s.Get(index)
	return index <= s.node.folder.State.Position().Index || err == nil && entry.Term == term
}
