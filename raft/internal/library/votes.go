// Package library has the adapters for hashicorp/raft that need no node: its vote store, its logger and its futures.
package library

import (
	"fmt"
	"slices"

	"github.com/busq/busq/log"
)

// The keys under which the library keeps its vote.
const (
	keyTerm     = "CurrentTerm"
	keyVotedIn  = "LastVoteTerm"
	keyVotedFor = "LastVoteCand"
)

// A VoteStore writes the two halves of a vote at once. The library sets them in
// turn, and a crash between would pair the new term with the old candidate.
type VoteStore struct {
	*log.Log
	votingIn uint64
}

func (s *VoteStore) GetUint64(key []byte) (uint64, error) {
	switch string(key) {
	case keyTerm:
		return s.Vote().Term, nil
	case keyVotedIn:
		return s.Vote().VotedIn, nil
	}
	return 0, unknownKey(key)
}

func (s *VoteStore) SetUint64(key []byte, value uint64) error {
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

func (s *VoteStore) Get(key []byte) ([]byte, error) {
	if string(key) != keyVotedFor {
		return nil, unknownKey(key)
	}
	return s.Vote().VotedFor, nil
}

func (s *VoteStore) Set(key, value []byte) error {
	if string(key) != keyVotedFor {
		return unknownKey(key)
	}
	return s.SetVote(log.Vote{Term: s.Vote().Term, VotedIn: s.votingIn, VotedFor: slices.Clone(value)})
}

func unknownKey(key []byte) error { return fmt.Errorf("the vote has no field %q", key) }
