package raft

import (
	"errors"
	"fmt"
)

var (
	// ErrNotLeader says that nothing was applied and another node should be asked.
	ErrNotLeader = errors.New("this node does not lead")
	// ErrUnavailable says that no leader was found in time and nothing was applied.
	ErrUnavailable = errors.New("the cluster has no leader that this node can reach")
	// ErrOutcomeUnknown says that the change may or may not have been applied.
	ErrOutcomeUnknown = errors.New("the leader was lost before it answered")
	// ErrOverloaded says that too much is waiting already and nothing was applied.
	ErrOverloaded = errors.New("too many calls are waiting")
)

// A Refusal is an error with a code of the HTTP API. It crosses nodes whole.
type Refusal struct {
	Code, Detail string
	Details      []byte
}

func (r *Refusal) Error() string { return r.Code + ": " + r.Detail }

func refuse(code, format string, arguments ...any) error {
	return &Refusal{Code: code, Detail: fmt.Sprintf(format, arguments...)}
}
