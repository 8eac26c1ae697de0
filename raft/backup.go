package raft

import (
	"context"
	"io"
)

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
