package queue

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

// Move takes messages to another queue, or copies them there, and counts them even if a limit stops it. The same call
// under the same idempotency key, which may be empty, goes on where it stopped.
func (s *Service) Move(ctx context.Context, caller Caller, move state.Move, key string) (int64, error) {
	k := caller.as(mayInspect).queue(move.Subject).sendTo(move.To).entity(move.Entity).key(key).
		require(move.To != move.Subject, "to is the queue itself; name another").
		require(move.States != state.Locked, "state is locked, and locked messages stay where they are; give ready, delayed, dead or all").
		require(move.Until == 0 || move.Since <= move.Until, "until is before since; give a later one")
	// It always has a key, so that it outlasts an election.
	move.Key = hashKey(caller, "move", move.Subject, cmp.Or(key, rand.Text()))
	move.Fingerprint = xxhash.Sum64(fmt.Appendf(nil, "%s %d %d %d %t %s", move.To, move.States, move.Since, move.Until, move.Keep, move.Entity))
	moved, err := checked(ctx, k, s.routes.move, moveCall{caller, move}, 0)
	if err != nil || moved.Refusal == nil {
		return moved.Count, err
	}
	stopped := problem.New(moved.Refusal.Code, "the move stopped after %d messages: %s", moved.Count, moved.Refusal.Detail)
	stopped.Moved = &moved.Count
	return moved.Count, stopped
}

type moveCall change[state.Move]

// Repeatable holds because the state keeps a move's progress.
func (moveCall) Repeatable() bool { return true }

type moved struct {
	Count   int64
	Refusal *problem.Refusal
}

func (s *Service) serveMove(ctx context.Context, call moveCall, _ time.Duration) (answer moved, err error) {
	for begun := false; ; begun = true {
		if call.Command.Keep && s.node.DiskFull() {
			return moved{answer.Count, errDiskFull}, nil
		}
		result, err := s.propose(ctx, call.Caller, &call.Command)
		switch {
		case result == nil && begun:
			// Not wrapped: the cause alone would claim that nothing was applied.
			return answer, fmt.Errorf("%w: the move stopped after %d messages (%s)", raft.ErrOutcomeUnknown, answer.Count, err.Error())
		case result == nil || hasCode(err, problem.CodeKeyReused):
			return answer, err
		}
		if answer = (moved{result.Count, result.Refusal}); result.Refusal != nil || result.Next == 0 {
			return answer, nil
		}
	}
}
