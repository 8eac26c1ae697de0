package raft

import (
	"errors"
	"fmt"
	"runtime"
	"slices"

	hashicorp "github.com/hashicorp/raft"

	"github.com/busq/busq/log"
)

// A logStore is the log, as the library wants it.
type logStore struct {
	node *Node
	*log.Log
	appending, syncing stallMeter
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
		// that reached past it. An entry of no term conflicts, which makes it forget.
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
	return &hashicorp.Log{Index: entry.Index, Term: entry.Term, Type: hashicorp.LogType(entry.Type), Data: entry.Data, Extensions: entry.Note}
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
	overlap := r != nil && r.State() == hashicorp.Leader && s.node.members().voters() > 1
	for i, l := range logs {
		entries[i] = log.Entry{Index: l.Index, Term: l.Term, Type: uint8(l.Type), Data: l.Data, Note: l.Extensions}
		overlap = overlap && l.Type == hashicorp.LogCommand
	}
	s.appending.begin()
	defer s.appending.end()
	if err := s.Append(entries); err != nil || overlap {
		return err
	}
	return s.Sync()
}

// waitSynced returns once all that has been stored is on the disk.
func (s *logStore) waitSynced() error {
	s.syncing.begin()
	defer s.syncing.end()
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

// The keys under which the library keeps its vote.
const (
	keyTerm     = "CurrentTerm"
	keyVotedIn  = "LastVoteTerm"
	keyVotedFor = "LastVoteCand"
)

// A voteStore writes the two halves of a vote at once. The library sets them in
// turn, and a crash between would pair the new term with the old candidate.
type voteStore struct {
	*log.Log
	votingIn uint64
}

func (s *voteStore) GetUint64(key []byte) (uint64, error) {
	switch string(key) {
	case keyTerm:
		return s.Vote().Term, nil
	case keyVotedIn:
		return s.Vote().VotedIn, nil
	}
	return 0, unknownKey(key)
}

func (s *voteStore) SetUint64(key []byte, value uint64) error {
	switch vote := s.Vote(); string(key) {
	case keyTerm:
		if value != vote.Term {
			vote.Term = value
			// The library would panic. The node has failed, and so says nothing more to anyone.
			_ = s.SetVote(vote)
		}
	case keyVotedIn:
		s.votingIn = value
	default:
		return unknownKey(key)
	}
	return nil
}

func (s *voteStore) Get(key []byte) ([]byte, error) {
	if string(key) != keyVotedFor {
		return nil, unknownKey(key)
	}
	return s.Vote().VotedFor, nil
}

func (s *voteStore) Set(key, value []byte) error {
	if string(key) != keyVotedFor {
		return unknownKey(key)
	}
	return s.SetVote(log.Vote{Term: s.Vote().Term, VotedIn: s.votingIn, VotedFor: slices.Clone(value)})
}

func unknownKey(key []byte) error { return fmt.Errorf("the vote has no field %q", key) }
