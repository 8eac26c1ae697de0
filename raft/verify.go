package raft

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/busq/busq/log"
)

const (
	// snapshotLifetime is how long a node keeps its state at a verified position, for
	// whoever asked to come for its digest.
	snapshotLifetime = 15 * time.Second
	// verifyCatchUp is how long a node gets to reach that position.
	verifyCatchUp = 5 * time.Second
	maxSnapshots  = 16
)

// digestSnapshots holds the state as it stood at each recent verify command. A digest
// reads all of it, so none is made until asked for, and a replay makes none.
type digestSnapshots struct {
	mutex   sync.Mutex
	byIndex map[uint64]*digestSnapshot
}

type digestSnapshot struct {
	reading sync.Mutex
	state   *log.Snapshot // nil once let go
	digest  string
}

func (h *digestSnapshot) release() {
	h.reading.Lock()
	defer h.reading.Unlock()
	if h.state != nil {
		h.state.Close()
		h.state = nil
	}
}

func (v *digestSnapshots) add(index uint64, state *log.Snapshot) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if v.byIndex == nil {
		v.byIndex = map[uint64]*digestSnapshot{}
	}
	if len(v.byIndex) >= maxSnapshots {
		oldest := slices.Min(slices.Collect(maps.Keys(v.byIndex)))
		go v.byIndex[oldest].release()
		delete(v.byIndex, oldest)
	}
	snapshot := &digestSnapshot{state: state}
	v.byIndex[index] = snapshot
	time.AfterFunc(snapshotLifetime, snapshot.release)
}

func (v *digestSnapshots) close() {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	for _, snapshot := range v.byIndex {
		snapshot.release()
	}
}

// digest is empty if this node did not stop at that index, or has moved on.
func (n *Node) digest(ctx context.Context, index uint64) string {
	ctx, cancel := context.WithTimeout(ctx, verifyCatchUp)
	defer cancel()
	if n.WaitApplied(ctx, index) != nil {
		return ""
	}
	v := &n.fsm.digests
	v.mutex.Lock()
	snapshot := v.byIndex[index]
	v.mutex.Unlock()
	if snapshot == nil {
		return ""
	}
	defer snapshot.release()
	snapshot.reading.Lock()
	defer snapshot.reading.Unlock()
	if snapshot.state != nil {
		snapshot.digest = snapshot.state.Digest()
	}
	return snapshot.digest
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

// Backup writes an archive that holds all that was acknowledged before the call.
func (n *Node) Backup(ctx context.Context, w io.Writer) error {
	index, err := n.forwarder.position(ctx, positionCall{}, 0)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, leaderWaitLimit, ErrUnavailable)
	defer cancel()
	if err := n.WaitApplied(ctx, index); err != nil {
		return err
	}
	state := n.folder.State.Snapshot()
	defer state.Close()
	return state.Archive(w)
}
