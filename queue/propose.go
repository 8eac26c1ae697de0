package queue

import (
	"context"
	"time"

	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue/dispatch"
	"github.com/busq/busq/queue/state"
)

func (s *Service) stamp(caller Caller) state.Stamp {
	return state.Stamp{Project: caller.Project, By: caller.Name, Epoch: s.epoch(), Settings: s.machine.Settings()}
}

func (s *Service) newJob(caller Caller, command state.Command) *dispatch.Job {
	return dispatch.NewJob(s.stamp(caller), command, s.machine.Estimate(caller.Project, command))
}

// propose commits a command once its queues have caught up enough for it. If the state machine refuses the command,
// propose returns both its result and the refusal.
//
// A purge frees its bytes over many entries, although its caller has been told that the messages are gone. So a
// command that meets the project's quota during a purge waits for enough bytes to be freed, and is proposed again.
func (s *Service) propose(ctx context.Context, caller Caller, command state.Command) (*state.Result, error) {
	result, bytes, err := s.proposeOnce(ctx, caller, command)
	if !hasCode(err, problem.CodeProjectFull) {
		return result, err
	}
	giveUpAt := time.Now().Add(dispatch.Patience)
	// A push with copies needs more than its own size, so each attempt waits for twice as much as the last.
	for needed := int64(bytes); hasCode(err, problem.CodeProjectFull); needed *= 2 {
		retry, last := s.awaitFreedBytes(ctx, caller.Project, needed, giveUpAt)
		if retry {
			result, _, err = s.proposeOnce(ctx, caller, command)
		}
		if last {
			break
		}
	}
	return result, err
}

// proposeOnce also returns the size of the command. It never puts a command in the log that needs a later format.
func (s *Service) proposeOnce(ctx context.Context, caller Caller, command state.Command) (*state.Result, int, error) {
	job := s.newJob(caller, command)
	bytes := len(job.Command())
	if err := s.node.Need(pack.VersionOf(job.Command())); err != nil {
		return nil, bytes, err
	}
	if err := s.dispatcher.Load().Do(ctx, job); err != nil {
		return nil, bytes, err
	}
	return job.Result, bytes, refused(job.Result.Refusal)
}

// awaitFreedBytes waits while a purge is under way and the project has no space for some bytes. It reports whether a
// refused command is worth another attempt, and whether that is the last because no more bytes are on their way.
func (s *Service) awaitFreedBytes(ctx context.Context, project string, bytes int64, giveUpAt time.Time) (retry, last bool) {
	for waited := false; time.Now().Before(giveUpAt); waited = true {
		var fits, removing bool
		s.view(project, s.node.Now(), func(v *state.View) {
			fits = v.FitsQuota(bytes)
			removing = v.Removing()
		})
		if fits || !removing {
			return fits || waited, !removing
		}
		if _, err := s.node.Barrier(ctx); err != nil {
			break
		}
	}
	return false, true
}

// refused returns a refusal as an error, which is nil if the refusal is.
func refused(refusal *problem.Refusal) error {
	if refusal == nil {
		return nil
	}
	return refusal
}
