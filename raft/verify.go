package raft

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"
)

// verifyCatchUp is how long a node gets to reach the position that is being verified.
const verifyCatchUp = 5 * time.Second

// digest returns the digest of the state at an index. It is empty if this node took no snapshot there, or has released it.
func (n *Node) digest(ctx context.Context, index uint64) string {
	ctx, cancel := context.WithTimeout(ctx, verifyCatchUp)
	defer cancel()
	if n.WaitApplied(ctx, index) != nil {
		return ""
	}
	return n.fsm.digests.At(index)
}

// A positionCall puts an entry through the log and learns its index.
type positionCall struct{ Verify bool }

func (positionCall) Repeatable() bool { return true }

func (n *Node) servePosition(ctx context.Context, call positionCall, _ time.Duration) (uint64, error) {
	var c command
	if call.Verify {
		c.kind = kindVerify
	}
	_, at, err := n.term.Load().propose(ctx, c)
	if errors.Is(err, ErrOutcomeUnknown) {
		err = ErrNotLeader // nothing was to change
	}
	return at.Index, err
}

// Verified is each node's digest of its state at one position in the log.
type Verified struct {
	// Equal means that every member gave a digest, and the same one.
	Equal   bool
	Index   uint64
	Digests map[string]string
	Missing []string
}

// Verify has every member read all its state, which also checks its disk.
func (n *Node) Verify(ctx context.Context) (Verified, error) {
	index, err := n.forwarder.position(ctx, positionCall{Verify: true}, 0)
	if err != nil {
		return Verified{}, err
	}
	verified := Verified{Index: index, Digests: map[string]string{}}
	names := n.memberNames()
	digests := n.askAll(ctx, names, &controlCall{digestAt: index})
	for i, digest := range digests {
		if len(digest) == 0 {
			verified.Missing = append(verified.Missing, names[i])
		} else {
			verified.Digests[names[i]] = string(digest)
		}
	}
	verified.Equal = len(verified.Missing) == 0 && len(slices.Compact(slices.Collect(maps.Values(verified.Digests)))) == 1
	return verified, nil
}
