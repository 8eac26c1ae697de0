package raft

import (
	"github.com/busq/busq/log/problem"
)

// Each of these, like every error that a caller may be shown, unwraps to a *problem.Problem.
var (
	// ErrNotLeader says that nothing was applied and another node should be asked.
	ErrNotLeader = newClusterError(problem.CodeUnavailable, "this node does not lead", retryElsewhere)
	// ErrUnavailable says that no leader was found in time and nothing was applied.
	ErrUnavailable = newClusterError(problem.CodeUnavailable, "the cluster has no leader that this node can reach", retryElsewhere)
	// ErrOutcomeUnknown says that the change may or may not have been applied.
	ErrOutcomeUnknown = newClusterError(problem.CodeOutcomeUnknown, "the leader was lost before it answered",
		"check before repeating the call, or send pushes and locks with an Idempotency-Key")
	// ErrOverloaded says that too much is waiting already and nothing was applied.
	ErrOverloaded = newClusterError(problem.CodeOverloaded, "too many calls are waiting", "nothing was changed, so retry shortly")
)

const retryElsewhere = "nothing was changed, so retry, on another node if there is one"

// A clusterError is a failure of the cluster, which any call could have met.
type clusterError struct {
	cause   string
	problem *problem.Problem
}

func newClusterError(code problem.Code, cause, advice string) error {
	return &clusterError{cause, problem.New(code, "%s", cause+"; "+advice)}
}

func (e *clusterError) Error() string { return e.cause }
func (e *clusterError) Unwrap() error { return e.problem }
