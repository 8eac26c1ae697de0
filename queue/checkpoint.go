package queue

import (
	"context"
	"strings"
	"time"

	"github.com/busq/busq/log/limits"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/log/role"
	"github.com/busq/busq/queue/state"
)

// checkpointName checks the name of a checkpoint. Only an admin may name another token's.
func (k *check) checkpointName(name state.CheckpointName) *check {
	if k.err == nil && name.TokenID != k.caller.TokenID {
		k.err = k.caller.may(role.Administer).err
	}
	k.require(!strings.Contains(name.TokenID, "\x00"), "token is not a token's id")
	k.name(name.Name)
	if k.err != nil {
		k.err = within("checkpoint", k.err)
	}
	return k
}

func (k *check) checkpoint(write *state.SetCheckpoint) *check {
	k.require(write.Delete || write.TokenID == k.caller.TokenID, "a token can store only its own checkpoints")
	return k.checkpointName(write.CheckpointName).payload(write.Value, limits.MaxPayloadBytes)
}

// SetCheckpoint stores or deletes a checkpoint, with no messages.
func (s *Service) SetCheckpoint(ctx context.Context, caller Caller, write state.SetCheckpoint) error {
	_, err := checked(ctx, caller.may(role.Work).checkpoint(&write), s.routes.setCheckpoint, newChange(caller, write), 0)
	return err
}

func (s *Service) serveSetCheckpoint(ctx context.Context, call change[state.SetCheckpoint], _ time.Duration) (struct{}, error) {
	if s.node.DiskFull() && call.Command.Version == 0 && !call.Command.Delete {
		return struct{}{}, errDiskFull
	}
	_, err := s.propose(ctx, call.Caller, &call.Command)
	return struct{}{}, err
}

// A checkpointQuery names one checkpoint, or the one after which a page of Max starts.
type checkpointQuery struct {
	Caller
	Owner      string `forwardedAs:"ID"`
	Checkpoint string `forwardedAs:"Subject"`
	Max        int
}

func (q checkpointQuery) name() state.CheckpointName {
	return state.CheckpointName{TokenID: q.Owner, Name: q.Checkpoint}
}

// Checkpoint reads a checkpoint. One that does not exist has version zero.
func (s *Service) Checkpoint(ctx context.Context, caller Caller, name state.CheckpointName) (state.Checkpoint, error) {
	q := checkpointQuery{Caller: caller, Owner: name.TokenID, Checkpoint: name.Name}
	return checked(ctx, caller.may(role.Work).checkpointName(name), s.routes.checkpoint, q, 0)
}

func readCheckpoint(v *state.View, q checkpointQuery) (state.Checkpoint, *problem.Refusal) {
	return v.Checkpoint(q.name()), nil
}

// Checkpoints is a page of a project's checkpoints, without their values.
type Checkpoints struct {
	Checkpoints []state.Checkpoint
	// Next is the following page's after, or empty.
	Next string
}

// Checkpoints lists the checkpoints of all tokens, by token id and then name.
func (s *Service) Checkpoints(ctx context.Context, caller Caller, after string, limit int) (Checkpoints, error) {
	q := checkpointQuery{Caller: caller, Max: limit}
	q.Owner, q.Checkpoint, _ = strings.Cut(after, "/")
	return checked(ctx, caller.may(role.Administer).batch("max", limit), s.routes.checkpoints, q, 0)
}

func readCheckpoints(v *state.View, q checkpointQuery) (Checkpoints, *problem.Refusal) {
	page := Checkpoints{Checkpoints: v.Checkpoints(q.name(), q.Max+1)}
	if len(page.Checkpoints) > q.Max {
		page.Checkpoints = page.Checkpoints[:q.Max]
		last := page.Checkpoints[q.Max-1]
		page.Next = last.TokenID + "/" + last.Name
	}
	return page, nil
}
